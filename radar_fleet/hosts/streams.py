"""A byte stream to a command on a host, over a subprocess: `local`, or the system's ssh."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

import anyio

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError

CONNECT_TIMEOUT = 30
CLOSE_TIMEOUT = 2


class UnknownHostKey(HostError):
    """The host has shown a key that nobody has confirmed yet."""


class Reader(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...


class Stream(NamedTuple):
    stdin: Writer
    stdout: Reader
    stderr: Reader


def destination(host: Host) -> str:
    return host.ssh or host.name


def ssh_hint(host: Host, target: str | None = None) -> str:
    """The command that reaches this host from a terminal."""
    config = f"-F {host.ssh_config} " if host.ssh_config else ""
    return f"ssh {config}{target or destination(host)}"


def unknown_key(host: Host, target: str | None = None) -> UnknownHostKey:
    cause = f"The host key of {target or destination(host)} is not known."
    return UnknownHostKey(cause, f"Run `{ssh_hint(host, target)}` once, and confirm the key.")


def changed_key(host: Host, target: str | None = None) -> HostError:
    return HostError(
        f"The host key of {target or destination(host)} has changed or is revoked, "
        "so this may be another machine.",
        f"If you know why, `{ssh_hint(host, target)}` shows the `ssh-keygen -R` command "
        "that removes the old key.",
    )


def ssh_argv(host: Host) -> list[str]:
    """The system's ssh, up to the command. Options given here outrank the user's config."""
    options = (
        *("BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"),
        *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes"),
        *("GSSAPIDelegateCredentials=no", "RemoteCommand=none", "ControlMaster=no"),
        *("LogLevel=ERROR", f"ConnectTimeout={CONNECT_TIMEOUT}"),
    )
    config = ["-F", str(host.ssh_config)] if host.ssh_config else []
    flags = [word for option in options for word in ("-o", option)]
    return ["ssh", "-T", "-e", "none", *config, *flags, "--", destination(host)]


def explain_exit(host: Host, said: str) -> HostError:
    """Why the worker never answered, given what its command wrote to standard error."""
    if "IDENTIFICATION HAS CHANGED" in said or "REVOKED HOST KEY" in said:
        return changed_key(host)
    if "Host key verification failed" in said:
        return unknown_key(host)
    last = " ".join(said.strip().splitlines()[-3:])[-500:] or "it said nothing"
    if host.python.removeprefix("~") in said:
        fix = "Install Python 3.10 or newer there, or name it with the host's `python` setting."
    else:
        fix = "Try again." if host.is_local else f"See that `{ssh_hint(host)} true` works unasked."
    return HostError(f"Cannot start the worker on {host.name}: {last}", fix)


@contextlib.asynccontextmanager
async def process_stream(argv: Sequence[str]) -> AsyncIterator[Stream]:
    pipe = asyncio.subprocess.PIPE
    try:
        # With no terminal and no helper, not even a jump host's ssh can ask anything.
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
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
