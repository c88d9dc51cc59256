"""Where things lie on a host."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import cast

from radar_fleet.errors import HostError
from radar_fleet.protocol import HostSettings, Record
from radar_fleet.system.files import is_short_of

CODE = Path(__file__).parents[2]

TAG = "RADAR_INCARNATION"  # in the environment of every process of an attempt

_TMP = Path("/tmp")
_LEAST_FREE = 256 << 10

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise HostError(f"{name!r} is not an id.", "Use letters, digits, dots and dashes.")
    return name


class Layout:
    """One fleet's folders. Fleets that share a host share only code and slot numbers."""

    def __init__(self, settings: HostSettings) -> None:
        self.settings = settings
        self.root = Path(os.path.abspath(os.path.expanduser(settings["dir"]))).resolve()
        self.slots = self.root / "slots"
        self.fleet = self.root / "fleets" / checked_name(settings["fleet"])
        self.live = self.fleet / "live"  # attempts, until the laptop acknowledges them
        self.done = self.fleet / "done"
        self.stops = self.fleet / "stops"
        self.bells = self.fleet / "bells"
        self.sessions = self.fleet / "sessions"
        self.projects = self.fleet / "projects"

    def create(self) -> None:
        self.fleet.parent.mkdir(0o700, exist_ok=True)
        self.slots.mkdir(0o700, exist_ok=True)
        for folder in (self.live, self.done, self.stops, self.bells, self.sessions, self.projects):
            folder.mkdir(parents=True, exist_ok=True)

    def find(self, attempt: str) -> Path | None:
        folders = (place / checked_name(attempt) for place in (self.live, self.done))
        return next((folder for folder in folders if folder.is_dir()), None)

    def project(self, name: str) -> Path:
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
        return self.projects / f"{re.sub('[^A-Za-z0-9]', '_', name)[:20]}-{digest}"

    def stop_reason(self, attempt: str) -> str | None:
        try:
            return (self.stops / attempt).read_text() or "stop"  # a full disk leaves it empty
        except FileNotFoundError:
            return None

    def disk_free(self) -> int:
        return shutil.disk_usage(self.root).free

    def disk_is_full(self) -> bool:
        """Whether to end attempts now, while there is still space to save their work."""
        floor = max(self.settings["min_disk_mb"] << 16, _LEAST_FREE)  # a sixteenth of the setting
        return is_short_of(floor, self.root) or is_short_of(_LEAST_FREE, _TMP)


def temporary(record: Record) -> Path:
    """The attempt's TMPDIR. It is short, as the path of a socket in it may have only 107 bytes."""
    return _TMP / f"radar-{checked_name(record['incarnation'])[:12]}"


def read_record(folder: Path) -> Record | None:
    try:
        return cast(Record, json.loads((folder / "record").read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def stored_secrets(folder: Path) -> list[str]:
    """What the keeper of a running attempt redacts."""
    try:
        return cast(list[str], json.loads((folder / "secrets").read_bytes()))
    except (OSError, ValueError):
        return []


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)
