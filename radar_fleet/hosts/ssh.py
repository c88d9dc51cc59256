"""A byte stream to a command on a host, over one asyncssh channel. Slow to import."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import anyio
import asyncssh
from asyncssh.known_hosts import ConfigKnownHosts, match_known_hosts

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import streams

_MOST_JUMPS = 8
_OTHER_TRANSPORT = 'If it does, set `transport = "openssh"` for this host.'


def _arguments(host: Host, target: str) -> dict[str, Any]:
    """`target` is [user@]name, with a port after a colon if it is a jump host or a URL."""
    user, _, name = target.removeprefix("ssh://").rpartition("@")
    port = None
    if name.count(":") == 1 or name.startswith("["):
        port = urlsplit(f"//{name}").port
        name = (name.rpartition(":")[0] if port else name).strip("[]")
    return {
        "host": name,
        "port": port or (),
        "username": user or (),
        "config": [host.ssh_config] if host.ssh_config else (),
        "agent_forwarding": False,
        "x11_forwarding": False,
        "gss_delegate_creds": False,
        "request_pty": False,
        "ignore_encrypted": True,  # such a key works through the user's agent
    }


def resolve(host: Host, target: str | None = None) -> asyncssh.SSHClientConnectionOptions:
    """What asyncssh makes of the user's SSH config for this host."""
    return asyncssh.SSHClientConnectionOptions(
        **_arguments(host, target or streams.destination(host))
    )


async def _connect(
    stack: contextlib.AsyncExitStack, host: Host, route: str, depth: int = 0
) -> asyncssh.SSHClientConnection:
    """Jump hosts are opened here, so that they get the same checks as the host itself."""
    if depth > _MOST_JUMPS:
        raise HostError(f"The jump hosts of {host.name} form a loop.", "Check its ProxyJump.")
    earlier, _, target = route.rpartition(",")
    options = await anyio.to_thread.run_sync(resolve, host, target, abandon_on_cancel=True)
    arguments = _arguments(host, target)
    if jumps := earlier or options.tunnel:
        arguments["tunnel"] = await _connect(stack, host, str(jumps), depth + 1)
    if options.known_hosts is None:  # `UserKnownHostsFile none`, which would check nothing
        raise streams.unknown_key(host, target)
    try:
        connection = await asyncssh.connect(**arguments)
    except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed) as error:
        if "host key" not in error.reason.lower():
            raise
        problem = streams.changed_key if _has_key(options) else streams.unknown_key
        raise problem(host, target) from None
    stack.push_async_callback(_close, connection)
    return connection


def _has_key(options: asyncssh.SSHClientConnectionOptions) -> bool:
    files = options.known_hosts or ConfigKnownHosts(["~/.ssh/known_hosts"])
    port = None if options.port == 22 else options.port
    keys, _, revoked, *_ = match_known_hosts(
        files, options.host_key_alias or options.host, "", port
    )
    return bool(keys or revoked)


async def _close(connection: asyncssh.SSHClientConnection) -> None:
    connection.close()
    with anyio.move_on_after(streams.CLOSE_TIMEOUT, shield=True):
        await connection.wait_closed()
    connection.abort()


class _Reader:
    """Ends as a pipe does, whatever ended the connection."""

    def __init__(self, reader: asyncssh.SSHReader[bytes]) -> None:
        self._reader = reader

    async def read(self, n: int, /) -> bytes:
        try:
            return await self._reader.read(n)
        except (asyncssh.Error, OSError):
            return b""


@contextlib.asynccontextmanager
async def ssh_stream(host: Host, command: str) -> AsyncIterator[streams.Stream]:
    check = f"See that `{streams.ssh_hint(host)} true` works unasked."
    async with contextlib.AsyncExitStack() as stack:
        try:
            with anyio.fail_after(streams.CONNECT_TIMEOUT):
                connection = await _connect(stack, host, streams.destination(host))
                stdin, stdout, stderr = await connection.open_session(command, encoding=None)
        except TimeoutError:
            cause = f"{host.name} did not answer within {streams.CONNECT_TIMEOUT} s."
            raise HostError(cause, check) from None
        except asyncssh.PermissionDenied:
            cause = f"{host.name} accepted none of your SSH keys."
            raise HostError(cause, f"{check} {_OTHER_TRANSPORT}") from None
        except (OSError, asyncssh.Error, ValueError) as error:
            cause = f"Cannot reach {host.name}: {error}."
            raise HostError(cause, f"{check} {_OTHER_TRANSPORT}") from None
        yield streams.Stream(stdin, _Reader(stdout), _Reader(stderr))
