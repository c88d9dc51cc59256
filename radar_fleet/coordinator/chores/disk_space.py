"""Watching the laptop's own disks. On a full one, checks fail and checkouts are left half made."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from radar_fleet.session import Session
from radar_fleet.system.files import is_short_of

LEAST_MB = 32


def crowded(paths: Iterable[Path]) -> Path | None:
    """The first of these whose disk is too full to work on."""
    for path in paths:
        with suppress(OSError):  # a project that is gone is reported by whatever needs it
            if is_short_of(LEAST_MB << 20, path):
                return path
    return None


class DiskSpace:
    def __init__(self, session: Session) -> None:
        self.full_since: float | None = None
        self.ever_had_room = False
        self._session = session

    async def has_changed(self) -> bool:
        """Look again. True if a disk has filled, or there is room again."""
        projects = (await self._session.projects()).values()
        path = crowded([self._session.config.home, *(project.path for project in projects)])
        self.ever_had_room |= path is None
        if bool(path) == bool(self.full_since):
            return False
        self.full_since = time.time() if path else None
        if path:
            with suppress(sqlite3.Error):
                await self._session.registry.log(
                    "error",
                    f"The disk of {path} has under {LEAST_MB} MB free. Agents work on, and nothing"
                    " starts, is verified or lands until you make room.",
                )
        return True
