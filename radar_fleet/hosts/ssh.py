"""A byte stream to a command on a host, over one asyncssh channel. Slow to import."""

import contextlib
import os
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import anyio
import asyncssh
from asyncssh.known_hosts import ConfigKnownHosts, match_known_hosts

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import openssh, streams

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


def _resolve(host: Host, target: str) -> asyncssh.SSHClientConnectionOptions:
    """What asyncssh makes of the user's SSH config for this host."""
    return asyncssh.SSHClientConnectionOptions(**_arguments(host, target))


def differences(host: Host) -> list[str]:
    """Where asyncssh would take another way to the host than ssh does, or trust other keys."""
    found = []
    for target, theirs in openssh.route(host):
        try:
            options = _resolve(host, target)
        except (OSError, ValueError) as error:
            return [f"asyncssh cannot read the settings of {target} ({error})"]
        ours = {
            "hostname": options.host,
            "port": options.port,
            "user": options.username,
            "proxyjump": options.tunnel,
            "hostkeyalias": options.host_key_alias,
            # asyncssh would let a proxy prompt on the terminal, and does not know the other two.
            **dict.fromkeys(("proxycommand", "knownhostscommand", "revokedhostkeys")),
        }
        for key, value in ours.items():
            if _plain(theirs.get(key)) != _plain(value):
                found.append(f"{target} has {key} {theirs.get(key, 'none')}")
    return found


def _plain(value: object) -> str:
    return re.sub(r"ssh://|[][]|^none$", "", str(value or ""))


async def _connect(
    stack: contextlib.AsyncExitStack, host: Host, route: str, depth: int = 0
) -> asyncssh.SSHClientConnection:
    """Jump hosts are opened here, so that they get the same checks as the host itself."""
    if depth > streams.MOST_JUMPS:
        raise streams.jump_loop(host)
    earlier, _, target = route.rpartition(",")
    options = await anyio.to_thread.run_sync(_resolve, host, target, abandon_on_cancel=True)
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
    """A set-up that asyncssh reads differently is left to ssh, which the user has tried."""
    if await anyio.to_thread.run_sync(differences, host, abandon_on_cancel=True):
        async with streams.process_stream([*streams.ssh_argv(host), command]) as stream:
            yield stream
        return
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
        except OSError as error:
            # Where a connection fails, asyncio puts an address in place of the reason.
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise HostError(f"Cannot reach {host.name}: {why}.", check) from None
        except (asyncssh.Error, ValueError) as error:
            cause = f"Cannot reach {host.name}: {error}."
            raise HostError(cause, f"{check} {_OTHER_TRANSPORT}") from None
        yield streams.Stream(stdin, _Reader(stdout), _Reader(stderr))
