"""A note is one Markdown file, with its source and scope in YAML front matter."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from radar_fleet.config.bounded_yaml import parse_yaml
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.system.files import read_text, replace_file

GLOBAL = "global"
SIZE_LIMIT = 256 * 1024
FRONT_MATTER_LIMIT = 8 * 1024
TITLE_LENGTH = 80

_SCOPE_FIX = "A scope is global, a project (shop), or paths in one (shop:src/billing,db/*.sql)."


class Scope(NamedTuple):
    project: str | None  # None: every project
    paths: tuple[str, ...] = ()

    def __str__(self) -> str:
        project = self.project or GLOBAL
        return f"{project}:{','.join(self.paths)}" if self.paths else project


class StoredNote(NamedTuple):
    path: str  # inside the memory folder
    title: str
    source: str
    scope: str
    text: str


def memory_folder(home: Path) -> Path:
    return home / "memory"


def parse_scope(text: str) -> Scope:
    project, _, rest = (part.strip() for part in text.partition(":"))
    paths = tuple(path.strip() for path in rest.split(",") if path.strip())
    is_global = project.lower() == GLOBAL
    if not re.fullmatch(r"\w[\w.-]*", project) or (is_global and paths):
        raise UsageError(f"{text!r} is not a scope.", _SCOPE_FIX)
    return Scope(None if is_global else project, paths)


def add_note(home: Path, text: str, *, source: str, scope: str) -> Path:
    """Save a note. Its file is named by its content, so saving it again adds nothing."""
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise UsageError("The note is empty.", "Say what was decided or learnt.")
    yaml = YAML()
    yaml.width = FRONT_MATTER_LIMIT
    yaml.dump({"source": source, "scope": str(parse_scope(scope))}, stream := io.StringIO())
    front = stream.getvalue()
    data = f"---\n{front}---\n{text}\n".encode(errors="replace")
    if len(data) > SIZE_LIMIT or len(front) > FRONT_MATTER_LIMIT:
        cause = f"The note is over the limit of {SIZE_LIMIT:,} bytes"
        raise UsageError(f"{cause} ({FRONT_MATTER_LIMIT:,} for source and scope).", "Shorten it.")
    words = "-".join(re.findall(r"[^\W_]+", text[:200].lower())[:7])[:50]
    path = memory_folder(home) / f"{words or 'note'}-{hashlib.sha256(data).hexdigest()[:8]}.md"
    if not path.exists():
        for folder in (home, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, data)
    return path


def read_note(folder: Path, name: str) -> StoredNote:
    """Raises RadarError, naming the file, if it is malformed."""
    path = folder / name
    if not path.is_file():
        raise RadarError(f"{path} is not a file.", "Remove it.")
    content = re.sub(r"\r\n?", "\n", read_text(path, SIZE_LIMIT)).lstrip()
    try:
        fields, text = _split(content)
        scope = parse_scope(_field(fields, "scope") or GLOBAL)
        title = _field(fields, "title") or text.partition("\n")[0].lstrip("# ").strip()
        source = _field(fields, "source") or "by hand"
    except RadarError as error:
        raise RadarError(f"{path}: {error.cause}", error.fix) from None
    if len(title) > TITLE_LENGTH:
        title = title[: TITLE_LENGTH - 1] + "…"
    return StoredNote(name, title or path.stem, source, str(scope), text)


def _split(content: str) -> tuple[dict[str, Any], str]:
    if not re.match(r"---[ \t]*\n", content):
        return {}, content.strip()
    fix = "Put `source:` and `scope:` between two lines of ---."
    parts = re.split(r"(?m)^---[ \t]*$", content, maxsplit=2)
    if len(parts) < 3 or len(parts[1]) > FRONT_MATTER_LIMIT:
        raise RadarError(f"its front matter does not end in {FRONT_MATTER_LIMIT:,} bytes.", fix)
    # The base loader leaves every value as text, so a project may be called "no" or "2024".
    yaml = YAML(typ="base", pure=True)
    yaml.allow_duplicate_keys = True
    try:
        fields = parse_yaml(parts[1], yaml) or {}
    except ValueError as error:
        raise RadarError(f"its front matter cannot be read: {error}.", fix) from None
    if not isinstance(fields, dict):
        raise RadarError("its front matter holds no keys.", fix)
    return {str(key).lower(): value for key, value in fields.items()}, parts[2].strip()


def _field(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key, "")
    # Obsidian's property editor saves a list when the property's type is set to one.
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        raise RadarError(f"its {key} is not one line of text.", f'Write it as {key}: "...".')
    return value.strip()
