"""One process's hold on the settings and the registry. Every face starts from here."""

import os
import pwd
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from radar_fleet.config import Config, Host, Project, radar_home
from radar_fleet.config.last_good import load_settings
from radar_fleet.errors import RadarError
from radar_fleet.registry import attempts, coordinator_lock, fleet
from radar_fleet.registry.database import Registry, open_registry


class Session:
    def __init__(
        self, config: Config, registry: Registry, who: str, problem: RadarError | None = None
    ) -> None:
        self.config = config
        self.problem = problem  # why `config` is not what its file says now
        self.registry = registry
        self.who = who  # goes on record with each decision

    def reload_config(self) -> None:
        """Follow the settings' file. Broken ones are not used."""
        try:
            self.config, self.problem = load_settings(self.config.home)
        except RadarError as error:
            self.problem = error

    @property
    def warnings(self) -> list[str]:
        return [str(self.problem)] if self.problem else []

    def removal_mark(self, project: str) -> Path:
        """Exists while a project is removed. The registry keeps it, for its tasks' history."""
        return self.config.home / "removed-projects" / project

    async def projects(self, *, removed_too: bool = False) -> dict[str, Project]:
        """Every project that has been used, with its settings and its branch filled in."""
        known = await fleet.projects(self.registry)
        by_path = {project.path.resolve(): project for project in self.config.projects.values()}
        found = {}
        for name, (path, branch) in known.items():
            project = self.config.projects.get(name) or by_path.get(path)
            if project or removed_too or not self.removal_mark(name).exists():
                project = project or Project(name, path)
                found[name] = project._replace(
                    name=name, path=project.path.resolve(), branch=project.branch or branch
                )
        return found

    async def project(self, name: str) -> Project:
        """The project of an existing task."""
        if project := (await self.projects()).get(name):
            return project
        fix = f"`radar project add {name} PATH` brings it back."
        raise RadarError(f"The project {name} was removed.", fix)

    async def host_in_use(self, host: Host) -> Host:
        """A changed `dir` applies only once the attempts in the earlier one have been collected."""
        folder = (await fleet.known_hosts(self.registry))[host.name].folder
        if folder and folder != host.dir and await attempts.unsettled_on(self.registry, host.name):
            return host._replace(dir=folder)
        return host


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user {os.getuid()}"


@asynccontextmanager
async def open_session(home: Path | None = None, via: str | None = None) -> AsyncIterator[Session]:
    """`via` names the face for the record, such as "mcp"."""
    config, problem = load_settings(home or radar_home())
    async with open_registry(config.home) as registry:
        registry.on_events.append(lambda: coordinator_lock.ring(config.home))
        yield Session(config, registry, f"{_user()} via {via}" if via else _user(), problem)
