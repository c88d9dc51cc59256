"""Settings that vanish stay in force, since the defaults would land work unchecked and unread.

A copy of the last good file is kept, so that a process which starts meanwhile knows them too.
"""

import tomllib
from contextlib import suppress
from pathlib import Path

from radar_fleet.config.reading import SIZE_LIMIT, parse_config
from radar_fleet.config.settings import Config, Project
from radar_fleet.errors import RadarError
from radar_fleet.system.files import read_text, replace_file

Entry = tuple[str, str]  # a section of the file, and a name in it


def drop_entry(home: Path, section: str, name: str) -> None:
    """Remove a table on purpose: from the file and from its copy."""
    from radar_fleet.config.editing import edit_file, exclusive, remove_entry

    with exclusive(home):
        for file in filter(Path.exists, _files(home)):
            with edit_file(file, home) as document:
                remove_entry(document, section, name)


def load_settings(home: Path) -> tuple[Config, RadarError | None]:
    """The settings in force, and why they are not the file's. Raises if that cannot be read."""
    file, copy = _files(home)
    if (text := _text(file)) == _text(copy):
        return parse_config(text, home), None

    from radar_fleet.config.editing import exclusive, with_entries  # tomlkit is slow to import

    with exclusive(home):
        text, kept = _text(file), _text(copy)
        new = parse_config(text, home)
        try:
            old = parse_config(kept, home)
        except RadarError:  # another version of radar wrote it, and the user has since moved on
            kept, old = "", parse_config("", home)
        if _is_cut_short(text, kept, new, old):
            state = "has lost its end" if text.strip() else "is empty"
            cause = f"{file} {state if file.exists() else 'is missing'}"
            fix = f"Restore it from {copy}. If you meant it, save it with a comment at its end."
            return old, RadarError(f"{cause}, so the last good settings stay in use.", fix)
        problem = None
        if vanished := _vanished(new, old, has_hosts=bool(tomllib.loads(text).get("hosts"))):
            problem = _describe(vanished, file, copy)
            tables = tomllib.loads(kept)
            text = with_entries(text, {(part, name): tables[part][name] for part, name in vanished})
            try:
                new = parse_config(text, home)
            except RadarError:  # a table that vanished names a host that is gone too
                return old, problem
        if text != _text(copy):
            with suppress(OSError):  # a full disk must not keep anyone from reading the status
                copy.parent.mkdir(mode=0o700, exist_ok=True)
                replace_file(copy, text.encode())
        return new, problem


def _files(home: Path) -> tuple[Path, Path]:
    return Config(home).file, home / "last-good" / "config.toml"


def _text(file: Path) -> str:
    return read_text(file, SIZE_LIMIT) if file.exists() else ""


def _is_cut_short(text: str, kept: str, new: Config, old: Config) -> bool:
    """Whether the file is only the beginning of the last good one, as when it is half saved."""
    if new == old or not kept.startswith(text.rstrip()):
        return False
    if not text.strip() or (not text.endswith("\n") and kept[len(text) :][:1] not in "\r\n"):
        return True
    # People do delete a file's last lines, so that is doubted only where it would do harm.
    pairs = ((project, old.projects[name]) for name, project in new.projects.items())
    lost_guard = any(_guards(now) != _guards(before) for now, before in pairs)
    return lost_guard or bool(old.agents and not new.agents)


def _guards(project: Project) -> tuple[object, ...]:
    return project.check, project.deliver, project.hosts, project.branch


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


def _describe(vanished: list[Entry], file: Path, copy: Path) -> RadarError:
    tables = ", ".join(f"[{section}.{name}]" for section, name in vanished)
    removals = ", ".join(f"`radar {section[:-1]} remove {name}`" for section, name in vanished)
    cause = f"{file} no longer has {tables}, so the last good settings for that stay in use."
    return RadarError(cause, f"Restore it from {copy}, or drop it with {removals}.")
