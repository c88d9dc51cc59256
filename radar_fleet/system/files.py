"""Reading the text files that people write, and replacing files safely."""

import os
import shutil
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from radar_fleet.errors import RadarError

_NO_SPACE = (
    *("No space left on device", "Disk quota exceeded", "Out of diskspace"),
    *("disk is full", "disk I/O error"),
)


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes, without its BOM and with its own line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise RadarError(f"{path} is over the limit of {limit:,} bytes.", "Make it smaller.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise RadarError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError as error:
        cause = f"{path} is not UTF-8 text (at byte {error.start})."
        raise RadarError(cause, "Save it as UTF-8.") from None


def replace_file(
    path: Path, data: bytes, mode: int = 0o600, *, expected: bytes | None = None
) -> bool:
    """Write `path` whole or not at all. An existing file keeps its mode, and a link its target.

    Returns False, and writes nothing, if the file no longer holds `expected`.
    """
    path = path.resolve()
    if path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if expected is not None and path.read_bytes() != expected:
            return False
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)
    return True


def write_inside(folder: Path, name: str, data: bytes) -> Path:
    """Write a file in a folder that confined code has had, through no link that it left there."""
    path = folder
    for part in Path(name).parts:
        path.mkdir(exist_ok=True)
        path /= part
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
    path.write_bytes(data)
    return path


def remove_tree(path: Path) -> None:
    """Delete whatever is there, even folders that tested code made read-only."""
    try:
        path.unlink(missing_ok=True)
    except (IsADirectoryError, PermissionError):
        with suppress(OSError, RecursionError):
            return shutil.rmtree(path)
        subprocess.run(["chmod", "-R", "u+rwx", "--", path], capture_output=True)
        subprocess.run(["rm", "-rf", "--", path], capture_output=True, check=True)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_short_of(space: int, path: Path) -> bool:
    """Whether the disk that holds `path` has under `space` bytes free, or hardly any inodes."""
    disk = os.statvfs(path)
    few_inodes = disk.f_files > 0 and disk.f_favail < 16
    return few_inodes or (disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < space)


def is_disk_full(error: BaseException | str) -> bool:
    """Whether this error, or the git command or database that it quotes, ran out of space."""
    return any(sign in str(error) for sign in _NO_SPACE)
