"""Closing the sockets that have no file, such as the desktop's, to a sandbox.

They belong to the network, which a sandbox shares, so no choice of mounts can hide them.
"""

import ctypes
import os
import stat
import struct
from collections.abc import Callable

_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's system calls, on every architecture
_NO_NEW_PRIVILEGES = 38
_RULES = struct.pack("QQQ", 0, 0, 1)  # none on files or ports, and a scope for abstract sockets


def closer(program: str) -> Callable[[], None] | None:
    """What to call in the thread or the fork that starts `program`. It works from Linux 6.12 on."""
    if os.path.exists(program) and os.stat(program).st_mode & stat.S_ISUID:
        return None  # Landlock would take away the privileges that such a bubblewrap needs
    libc = ctypes.CDLL(None)
    syscall, prctl, long = libc.syscall, libc.prctl, ctypes.c_long

    def close() -> None:
        ruleset = syscall(long(_CREATE_RULESET), _RULES, long(len(_RULES)), long(0))
        if ruleset >= 0:
            prctl(_NO_NEW_PRIVILEGES, *map(long, (1, 0, 0, 0)))
            syscall(long(_RESTRICT_SELF), long(ruleset), long(0))
            os.close(ruleset)

    return close
