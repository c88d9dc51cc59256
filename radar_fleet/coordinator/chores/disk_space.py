"""Watching the laptop's own disks. On a full one, checks fail and checkouts are left half made."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from radar_fleet.coordinator.driver import Driver
from radar_fleet.system.files import is_disk_full, is_short_of

LEAST_MB = 32


def crowded(paths: Iterable[Path]) -> Path | None:
    """The first of these whose disk is too full to work on."""
    for path in paths:
        with suppress(OSError):  # a project that is gone is reported by whatever needs it
            if is_short_of(LEAST_MB << 20, path):
                return path
    return None


def is_for_want_of_room(error: BaseException, *paths: Path) -> bool:
    """git does not always say why it could not write."""
    return is_disk_full(error) or crowded(paths) is not None


class Room:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.paths = [driver.config.home]
        self.lacks = False
        self.ever_had = False

    async def find_disks(self) -> None:
        projects = await self.driver.session.projects()
        self.paths = [self.driver.config.home, *(project.path for project in projects.values())]

    async def look(self) -> bool:
        """Returns whether there is room again."""
        path, lacked = crowded(self.paths), self.lacks
        self.lacks = path is not None
        self.ever_had |= not self.lacks
        if self.lacks == lacked:
            return False
        self.driver.wake()
        if path:
            with suppress(sqlite3.Error):
                await self.driver.registry.log(
                    "error",
                    f"The disk of {path} has under {LEAST_MB} MB free. Agents work on, and nothing"
                    " starts, is verified or lands until you make room.",
                )
        return not self.lacks
