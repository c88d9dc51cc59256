"""The code that a host runs, addressed by its content, and the words that start it there."""

import functools
import hashlib
import importlib.util
import io
import shlex
import sys
import zipfile
from pathlib import Path

from radar_fleet.config.settings import Host
from radar_fleet.worker import boot

_PACKAGE = Path(boot.__file__).parents[1]
_SHIPPED = (
    "__init__.py",
    "errors.py",
    "protocol.py",
    "agents/*.py",
    "environment/*.py",
    "system/*.py",
    "worker/*.py",
)

_TOOL = b"""\
#!/bin/sh
exec "${RADAR_PYTHON:-python3}" -IS "${0%/*}/../radar_fleet/worker/tool.py" "$@"
"""

# It reads the same in every login shell, and holds nothing that varies.
_FIRST_WORDS = "import sys; exec(eval(sys.stdin.buffer.readline()))  # radar-worker"


def worker_argv(host: Host) -> list[str]:
    own = host.is_local and host.python == Host._field_defaults["python"]
    return [sys.executable if own else host.python, "-I", "-c", _FIRST_WORDS]


def worker_command(host: Host) -> str:
    python, *rest = worker_argv(host)
    return f"exec {program_word(python)} {shlex.join(rest)}"


def program_word(path: str) -> str:
    """Quoted for a host's shell, which may expand a leading ~ and nothing else."""
    home = "~/" if path.startswith("~/") else ""
    return home + shlex.quote(path.removeprefix(home))


@functools.cache
def _files() -> dict[str, bytes]:
    files = {"bin/radar": _TOOL}
    for path in (path for pattern in _SHIPPED for path in sorted(_PACKAGE.glob(pattern))):
        files[f"radar_fleet/{path.relative_to(_PACKAGE)}"] = path.read_bytes()
    psutil = importlib.util.find_spec("psutil")
    assert psutil and psutil.origin
    for path in sorted(Path(psutil.origin).parent.iterdir()):
        if path.suffix in (".py", ".so"):
            files[f"vendor/psutil/{path.name}"] = path.read_bytes()
    return files


@functools.cache
def _digest() -> str:
    digest = hashlib.sha256()
    for name, content in _files().items():
        digest.update(b"%s\0%d\0%s" % (name.encode(), len(content), content))
    return digest.hexdigest()[:16]


def boot_line(host: Host) -> bytes:
    source = _files()["radar_fleet/worker/boot.py"].decode()
    return ascii(f"{source}\nmain({host.dir!r}, {_digest()!r})\n").encode() + b"\n"


@functools.cache
def archive() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        for name, content in _files().items():
            bundle.writestr(name, content)
    return buffer.getvalue()
