"""Installing radar in an agent's settings, and taking it out again."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import RadarError
from radar_fleet.mcp import settings_files
from radar_fleet.mcp.managers import Files, Manager
from radar_fleet.mcp.settings_files import Setting
from radar_fleet.system.files import read_text, replace_file

_SIZE_LIMIT = 1024 * 1024
_JSON_LIMIT = 256 * 1024 * 1024  # Claude Code keeps history in the file that names its servers
_MARKS = (b"radar_fleet", b"`radar` MCP")  # of a file that an earlier set-up has been at


class FileEdit(NamedTuple):
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None
    lines: list[str]  # names our settings alone, as the user's may hold secrets


class ManagerSetup:
    def __init__(self, agent: str, home: Path, *, undo: bool) -> None:
        self._agent = agent
        self._home = home
        self._undo = undo
        # What each file held before, so that one that is not touched again comes back to the byte.
        self._originals = home / "setup" / agent

    def plan(self) -> list[FileEdit]:
        manager = Manager(self._home, lambda path: settings_files.load(path, _text(path))[0])
        files: Files = getattr(manager, self._agent)()
        changes = (self._change(path, wanted) for path, wanted in files.items())
        return [change for change in changes if change.lines]

    def apply(self) -> None:
        """Plans anew, since a running agent may have saved its settings while the user read."""
        for path, before, after, _ in self.plan():
            if not self._undo and after is not None:
                self._keep_original(path, before, after)
            if after is None:
                path.unlink()
                if path.parent.name == "radar":
                    with contextlib.suppress(OSError):
                        path.parent.rmdir()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                if not replace_file(path, after, expected=before):
                    raise RadarError(f"{path} changed just now.", "Run the command again.")
        if self._undo:
            for original in self._originals.glob("*"):
                original.unlink()

    def _change(self, path: Path, wanted: str | list[Setting]) -> FileEdit:
        before = path.read_bytes() if path.exists() else None
        if isinstance(wanted, list):
            after, lines = self._edit(path, before, wanted)
        elif self._undo:
            after, lines = None, ["- the whole file"] if _has_ours(before) else []
        else:
            after = wanted.encode()
            lines = [] if before == after else [f"+ {line}" for line in wanted.splitlines()]
        if self._undo and lines and (original := self._original(path, before)).exists():
            after = original.read_bytes()
        return FileEdit(path, before, after, lines)

    def _edit(
        self, path: Path, before: bytes | None, settings: list[Setting]
    ) -> tuple[bytes | None, list[str]]:
        data, dump = settings_files.load(path, _text(path))
        lines = []
        for setting in settings:
            name = ".".join(setting.keys)
            if not self._undo and not setting.is_ours:
                continue
            try:
                if self._undo and (setting.is_ours or setting.value is None):
                    if settings_files.take(data, setting.keys, setting.value):
                        is_shared = isinstance(setting.value, list)
                        lines.append(f"- radar's part of {name}" if is_shared else f"- {name}")
                elif settings_files.put(data, setting):
                    lines.append(f"+ {name}: {json.dumps(setting.value, ensure_ascii=False)}")
            except TypeError as error:
                raise settings_files.unusable(path, str(error)) from None
        text = dump()
        if text.strip() in ("", "{}") and not path.is_symlink():
            return None, lines
        line_end = "\r\n" if b"\r\n" in (before or b"") else "\n"
        # JSON may hold half of a surrogate pair, which has only its escape for a spelling.
        return text.replace("\n", line_end).encode(errors="backslashreplace"), lines

    def _original(self, path: Path, content: bytes | None) -> Path:
        """Where to find what `path` held before we made it `content`."""
        return self._originals / hashlib.sha256(bytes(path) + (content or b"")).hexdigest()

    def _keep_original(self, path: Path, before: bytes | None, after: bytes) -> None:
        earlier = self._original(path, before)
        if earlier.exists():
            earlier.replace(self._original(path, after))
        elif before is not None and not _has_ours(before):
            for folder in (self._home, self._originals.parent, self._originals):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._original(path, after), before)


def _has_ours(content: bytes | None) -> bool:
    return any(mark in (content or b"") for mark in _MARKS)


def _text(path: Path) -> str:
    limit = _JSON_LIMIT if path.suffix == ".json" else _SIZE_LIMIT
    return read_text(path, limit).replace("\r\n", "\n") if path.exists() else ""
