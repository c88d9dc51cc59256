"""Settings that vanish stay in force, since the defaults would land work unchecked and unread.

A copy of the last good file is kept, so that a process which starts meanwhile knows them too.
"""

import tomllib
from contextlib import suppress
from pathlib import Path

from radar_fleet.config.reading import parse_config, text_of
from radar_fleet.config.settings import Config, Project
from radar_fleet.errors import RadarError
from radar_fleet.system.files import replace_file

Entry = tuple[str, str]  # a section of the file, and a name in it


def load_settings(home: Path) -> tuple[Config, RadarError | None]:
    """The settings in force, and why they are not the file's. Raises if that cannot be read."""
    file, copy = Config(home).file, Config(home).last_good_file
    if (text := text_of(file)) == text_of(copy):
        return parse_config(text, home), None

    from radar_fleet.config.editing import exclusive, with_entries  # spares every command tomlkit

    with exclusive(home):
        text, kept = text_of(file), text_of(copy)
        new = parse_config(text, home)
        try:
            old = parse_config(kept, home)
        except RadarError:  # another version of radar wrote it, and the user has since moved on
            old = parse_config("", home)
        if not text.strip() and new != old:
            cause = f"{file} is {'empty' if file.exists() else 'missing'}"
            fix = f"Restore it from {copy}. If you meant it, save it with a comment in it."
            return old, RadarError(f"{cause}, so the last good settings stay in use.", fix)
        problem = None
        if vanished := _vanished(new, old, has_hosts=bool(tomllib.loads(text).get("hosts"))):
            problem = _describe(vanished, file, copy)
            text = with_entries(text, home, vanished)
            try:
                new = parse_config(text, home)
            except RadarError:  # a project that vanished names a host that is gone, and must wait
                return _waiting_for_hosts(new, old, vanished), problem
        if text != kept:
            with suppress(OSError):  # a full disk must not keep anyone from reading the status
                copy.parent.mkdir(mode=0o700, exist_ok=True)
                replace_file(copy, text.encode())
        return new, problem


def _vanished(new: Config, old: Config, has_hosts: bool) -> list[Entry]:
    paths = {project.path.resolve() for project in new.projects.values()}
    projects = [
        ("projects", name)
        for name, project in old.projects.items()
        if name not in new.projects
        and project.path.resolve() not in paths  # or else it was renamed
        and project != Project(name, project.path)
    ]
    # With no host left, work would start on this machine.
    no_host = not has_hosts and any(not host.is_local for host in old.hosts.values())
    return projects + [("hosts", name) for name in old.hosts if no_host]


def _waiting_for_hosts(new: Config, old: Config, vanished: list[Entry]) -> Config:
    lost = {name: old.projects[name] for section, name in vanished if section == "projects"}
    names = [name for project in lost.values() for name in project.hosts]
    drained = {name: old.hosts[name]._replace(drain=True) for name in names}
    return new._replace(projects={**new.projects, **lost}, hosts={**drained, **new.hosts})


def _describe(vanished: list[Entry], file: Path, copy: Path) -> RadarError:
    tables = ", ".join(f"[{section}.{name}]" for section, name in vanished)
    removals = ", ".join(f"`radar {section[:-1]} remove {name}`" for section, name in vanished)
    cause = f"{file} no longer has {tables}, so the last good settings for that stay in use."
    return RadarError(cause, f"Restore it from {copy}, or drop it with {removals}.")
