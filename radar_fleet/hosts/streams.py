"""A byte stream to a command on a host, over a subprocess: `local`, or the system's ssh."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

import anyio

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError

CONNECT_TIMEOUT = 30
CLOSE_TIMEOUT = 2
MOST_JUMPS = 8

# With no helper, and in a session with no terminal, not even a jump host's ssh can ask anything.
NO_PROMPTS = {"SSH_ASKPASS_REQUIRE": "never"}


class HostKeyError(HostError):
    """The host, or one on the way to it, has shown a key that is not trusted."""


class ByteReader(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...


class Stream(NamedTuple):
    stdin: Writer
    stdout: ByteReader
    stderr: ByteReader


def destination(host: Host) -> str:
    return with_port(host.ssh or host.name)


def with_port(target: str) -> str:
    """ssh reads a port after a colon only in a URL."""
    return f"ssh://{target}" if re.fullmatch(r"([^:/]+|(.*@)?\[.+\]):\d+", target) else target


def ssh_hint(host: Host, target: str | None = None) -> str:
    """The command that reaches this host from a terminal."""
    config = f"-F {host.ssh_config} " if host.ssh_config else ""
    return f"ssh {config}{with_port(target) if target else destination(host)}"


def unknown_key(host: Host, target: str | None = None) -> HostKeyError:
    cause = f"The host key of {target or destination(host)} is not known."
    return HostKeyError(cause, f"Run `radar host add {host.name}`, which shows it to confirm.")


def changed_key(host: Host, target: str | None = None) -> HostKeyError:
    return HostKeyError(
        f"The host key of {target or destination(host)} has changed or is revoked, "
        "so this may be another machine.",
        f"If you know why, `{ssh_hint(host, target)}` shows the `ssh-keygen -R` command "
        "that removes the old key.",
    )


def tells_of_changed_key(said: str) -> bool:
    return any(sign in said for sign in ("HAS CHANGED!", "REVOKED HOST KEY", "revoked by file"))


def jump_loop(host: Host) -> HostError:
    return HostError(f"The jump hosts of {host.name} form a loop.", "Check its ProxyJump.")


def ssh_config_flags(host: Host) -> list[str]:
    return ["-F", str(host.ssh_config)] if host.ssh_config else []


def ssh_argv(host: Host, *first: str) -> list[str]:
    """The system's ssh, up to the command. An option outranks later ones and the user's config."""
    options = (
        *first,
        *("BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"),
        *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes"),
        *("GSSAPIDelegateCredentials=no", "RemoteCommand=none", "ControlMaster=no"),
        *("LogLevel=ERROR", f"ConnectTimeout={CONNECT_TIMEOUT}"),
    )
    flags = [word for option in options for word in ("-o", option)]
    return ["ssh", "-T", "-e", "none", *ssh_config_flags(host), *flags, "--", destination(host)]


def explain_exit(host: Host, said: str) -> HostError:
    """Why the worker never answered, given what its command wrote to standard error."""
    if tells_of_changed_key(said):
        return changed_key(host)
    if "Host key verification failed" in said:
        return unknown_key(host)
    last = " ".join(said.strip().splitlines()[-3:])[-500:] or "it ended with no message"
    last = last.rstrip(".") + "."
    if host.python.removeprefix("~") in said:
        fix = "Install Python 3.10 or newer there, or name it with the host's `python` setting."
    elif host.is_local:
        fix = "Try again."
    elif "Permission denied (" in said:
        fix = "A run cannot type a password or a passphrase: use `ssh-copy-id` and `ssh-add`."
        return HostError(f"{host.name} accepted none of your SSH keys: {last}", fix)
    else:
        fix = f"See that `{ssh_hint(host)} true` works unasked."
        return HostError(f"Cannot reach {host.name}: {last}", fix)
    return HostError(f"Cannot start the worker on {host.name}: {last}", fix)


@contextlib.asynccontextmanager
async def process_stream(argv: Sequence[str]) -> AsyncIterator[Stream]:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=os.environ | NO_PROMPTS,
            start_new_session=True,
        )
    except OSError as error:
        raise HostError(f"Cannot run {argv[0]}: {error.strerror}.", "Install it.") from None
    assert process.stdin and process.stdout and process.stderr
    try:
        yield Stream(process.stdin, process.stdout, process.stderr)
    finally:
        process.stdin.close()
        with anyio.move_on_after(CLOSE_TIMEOUT, shield=True):
            await process.wait()
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            with anyio.move_on_after(CLOSE_TIMEOUT, shield=True):
                await process.wait()
