"""Asking the system's ssh, whose reading of the user's set-up is the right one. All blocks."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import streams

TIMEOUT = 3 * streams.CONNECT_TIMEOUT

# A server's python3 may be older than one beside it, or than one that pyenv gives the terminal.
_FIND_PYTHON = """\
look() {
    for name in python3 $(seq -f python3.%g 20 -1 10); do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 10))' </dev/null; then
            [ "$1" ] && name=$("$name" -c 'import sys; print(sys.executable)' </dev/null)
            printf '\\nradar-python %s\\n' "$name"
            exit
        fi 2>/dev/null
    done
}
look ""
PATH=$(timeout -s KILL 10 "$SHELL" -l -i -c 'printenv PATH | sed "s/^/radar-path /"' </dev/null \\
    2>/dev/null | sed -n 's/.*radar-path //p'):$PATH
look in-full
printf '\\nradar-python \\n'
"""


def run(argv: Sequence[str], stdin: str = "") -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | streams.NO_PROMPTS,
            start_new_session=True,
            timeout=TIMEOUT,
        )
    except FileNotFoundError:
        raise HostError(f"{argv[0]} is not on PATH.", "Install OpenSSH's client.") from None
    except subprocess.TimeoutExpired:
        fix = "See that the server is up, and that its start-up files ask nothing."
        raise HostError(f"{argv[0]} did not end within {TIMEOUT} s.", fix) from None


def settings(host: Host, target: str) -> dict[str, str]:
    """What `ssh -G` prints, by lower-case keyword."""
    argv = ["ssh", "-G", *streams.ssh_config_flags(host), "--", streams.with_port(target)]
    if (done := run(argv)).returncode:
        cause = f"`{shlex.join(argv)}` fails: {done.stderr.strip()[-500:]}"
        raise HostError(cause, "Correct the destination or your SSH config.")
    return dict(line.partition(" ")[::2] for line in done.stdout.splitlines())


def route(host: Host) -> list[tuple[str, dict[str, str]]]:
    """Each jump host in turn and then the host, with their settings."""
    hops: list[tuple[str, dict[str, str]]] = []
    targets = [streams.destination(host)]
    while targets:
        if len(hops) > streams.MOST_JUMPS:
            raise streams.jump_loop(host)
        hops[:0] = [(target, settings(host, target)) for target in targets]
        # ssh reaches the first of a chain as it would any host, and the others through it.
        targets = [target for target in hops[0][1].get("proxyjump", "").split(",") if target]
    return hops


def find_python(host: Host) -> str | None:
    """Log in, and name a Python there that is new enough."""
    done = run([*streams.ssh_argv(host), "sh"], _FIND_PYTHON)
    if not (found := re.search(r"^radar-python (.*)", done.stdout, re.M)):
        raise streams.explain_exit(host, done.stderr or done.stdout)
    return found[1] or None
