"""One process's hold on the settings and the registry. Every face starts from here."""

import os
import pwd
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from radar_fleet.config import Config, Project, load_config
from radar_fleet.config.reading import suggestion
from radar_fleet.coordinator import doorbell
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.registry import fleet
from radar_fleet.registry.database import Registry, open_registry


class Session:
    def __init__(self, config: Config, registry: Registry, who: str) -> None:
        self.config = config
        self.registry = registry
        self.who = who  # goes on record with each decision
        self._stamp: object = None

    def reload_config(self) -> bool:
        """Read the settings if their file was written since, and return whether they differ."""
        try:
            status = self.config.file.stat()
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        except FileNotFoundError:
            stamp = None
        if stamp == self._stamp:
            return False
        self._stamp, old = stamp, self.config
        self.config = load_config(old.home)
        return self.config != old

    async def projects(self) -> dict[str, Project]:
        """Every project that has been used, with its settings and its branch filled in."""
        known = await fleet.projects(self.registry)
        by_path = {project.path.resolve(): project for project in self.config.projects.values()}
        found = {}
        for name, (path, branch) in known.items():
            project = self.config.projects.get(name) or by_path.get(path) or Project(name, path)
            found[name] = project._replace(
                name=name, path=project.path.resolve(), branch=project.branch or branch
            )
        return found

    async def project(self, name: str) -> Project:
        """The project of an existing task."""
        return (await self.projects())[name]

    async def choose_project(self, name: str | None, folder: Path | None = None) -> Project:
        """The project for new tasks: the one named, else the repository around `folder`."""
        from radar_fleet.gate.repository import check_repository, find_repository

        used = await self.projects()
        known = {**used, **self.config.projects}
        if name is None:
            try:
                path = find_repository(folder or Path.cwd())
            except RadarError as error:
                if not known:
                    raise
                if len(known) > 1:
                    fix = f"Pass --project with one of: {', '.join(known)}."
                    raise UsageError(error.cause, fix) from None
                (name,) = known
            else:
                names = [
                    n for n in (*self.config.projects, *used) if known[n].path.resolve() == path
                ]
                name = names[0] if names else _free_name(path, set(known))
                known.setdefault(name, Project(name, path))
        if name not in known:
            fix = f"{suggestion(name, known)} `radar project add NAME PATH` adds one."
            raise RadarError(f"There is no project {name}.", fix)
        project = known[name]._replace(path=known[name].path.resolve())
        before = next((p for p in used.values() if p.path == project.path), None)
        branch = check_repository(project.path, project.branch or (before and before.branch))
        if (await fleet.projects(self.registry)).get(name) != (project.path, branch):
            async with self.registry.transaction() as tx:
                await fleet.save_project(tx, name, project.path, branch)
        return project._replace(branch=branch)


def _free_name(path: Path, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name).strip("_.-")[:60] or "project"
    names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user {os.getuid()}"


@asynccontextmanager
async def open_session(home: Path | None = None, via: str | None = None) -> AsyncIterator[Session]:
    """`via` names the face for the record, such as "mcp"."""
    config = load_config(home)
    async with open_registry(config.home) as registry:
        registry.on_events.append(lambda: doorbell.ring(config.home))
        yield Session(config, registry, f"{_user()} via {via}" if via else _user())
