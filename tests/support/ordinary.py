"""Giving up root in a test's own process, without adding an account to the machine."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CLONE_NEWNS, PR_SET_DUMPABLE = 0x20000, 4
NAME, ID = "radar-test", 61234


def become_ordinary():
    """Go on as a user who exists only in a new mount namespace. The process must be a fork."""
    if os.getuid():
        return
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNS):
        raise OSError(ctypes.get_errno(), "Cannot make a mount namespace")
    _mount("--make-rprivate", "/")
    _add_line("/etc/passwd", f"{NAME}:*:{ID}:{ID}::/nonexistent:/bin/bash")
    _add_line("/etc/group", f"{NAME}:*:{ID}:")
    _show({Path(path).resolve() for path in (sys.base_prefix, sys.prefix, Path.cwd())})
    os.setgroups([])
    os.setgid(ID)
    os.setuid(ID)
    libc.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # or its own files in /proc would stay root's
    os.environ.update(USER=NAME, LOGNAME=NAME, HOME="/nonexistent")


def _add_line(file, line):
    with tempfile.NamedTemporaryFile("w") as copy:
        copy.write(f"{Path(file).read_text()}{line}\n")
        copy.flush()
        os.chmod(copy.name, 0o644)
        _mount("--bind", copy.name, file)


def _show(folders):
    """Python may lie under root's home. Cover that with an empty folder that holds only these."""
    handles = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, handle in handles.items():
        for parent in reversed(folder.parents):
            if parent.exists() and not parent.stat().st_mode & 0o001:
                _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", parent)
        if not folder.exists():
            subprocess.run(["mkdir", "-p", folder], check=True, umask=0o022)
            _mount("--no-canonicalize", "--rbind", f"/proc/{os.getpid()}/fd/{handle}", folder)
        os.close(handle)


def _mount(*args):
    subprocess.run(["mount", "--no-mtab", *args], check=True)
