"""One process's hold on the settings and the registry. Every face starts from here."""

import os
import pwd
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from radar_fleet.config import Config, Project, load_config
from radar_fleet.registry import coordinator_lock, fleet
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
        registry.on_events.append(lambda: coordinator_lock.ring(config.home))
        yield Session(config, registry, f"{_user()} via {via}" if via else _user())
