"""The link to one host: all that the coordinator can ask of it."""

import contextlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any, cast

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import transfer
from radar_fleet.hosts.channel import CALL_TIMEOUT, Channel, open_channel
from radar_fleet.hosts.event_checks import checked
from radar_fleet.protocol import Event, HostFacts, HostSettings, Launch, StopReason
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import TRANSFER_TIMEOUT


def launcher_of(host: Host) -> str:
    """A plain process cannot be held to limits, so they ask for a systemd scope."""
    limited = host.memory_max or host.cpu_quota
    return "systemd" if limited and host.launcher == "process" else host.launcher


@contextlib.asynccontextmanager
async def connect(host: Host, fleet: str) -> AsyncIterator["Link"]:
    """Never prompts. Closing the link ends no attempt, and several may be open to one host."""
    settings = HostSettings(
        name=host.name,
        dir=host.dir,
        fleet=fleet,
        local=host.is_local,
        path=host.path,
        min_disk_mb=host.min_disk_mb,
        launcher=launcher_of(host),
        memory_max=host.memory_max,
        cpu_quota=host.cpu_quota,
        slurm_options=list(host.slurm_options),
    )
    async with open_channel(host) as channel:
        yield Link(host, channel, await channel.call("hello", settings=settings))


class Link:
    """Calls may overlap, and each has a deadline. Once the link breaks, all raise HostError."""

    def __init__(self, host: Host, channel: Channel, facts: HostFacts) -> None:
        self.host = host
        self.facts = facts
        self._channel = channel
        self._senders: dict[str, transfer.Sender] = {}

    async def refresh(self) -> HostFacts:
        self.facts = cast(HostFacts, await self._channel.call("facts"))
        return self.facts

    async def launch(self, launch: Launch, git: Git) -> None:
        """Start the attempt unless the host has, and follow it from its first event.

        Trouble on the host comes back as an `ended` event.
        """
        project = launch["project"]
        sender = self._senders.setdefault(project, transfer.Sender(self._channel, project))
        if not (await sender.launch(launch, git) or await sender.launch(launch, git)):
            cause = f"{self.host.name} keeps losing the commits of {project}."
            raise HostError(cause, f"See that nothing there removes files from {self.host.dir}.")

    async def follow(self, cursors: Mapping[str, int]) -> list[str]:
        """Have the events after these cursors pushed. Returns the attempts unknown to the host."""
        return cast(list[str], await self._channel.call("follow", cursors=dict(cursors)))

    async def receive(self) -> list[Event]:
        """Wait for the next events of followed attempts, each attempt's in order."""
        return await self._channel.receive()

    async def peek(self, cursors: Mapping[str, int]) -> list[Event]:
        """What the journals hold now after these cursors. It changes nothing on the host."""
        found: list[Event] = []
        left = dict(cursors)
        while left:
            asked = [self._channel.send("peek", attempt=a, cursor=c) for a, c in left.items()]
            left = {}
            for reply in asked:
                events = checked((await self._channel.wait(reply))[0])
                found += events
                if events and events[-1]["kind"] != "ended":
                    left[events[-1]["attempt"]] = events[-1]["seq"]
        return found

    async def fetch_snapshot(self, attempt: str, commit: str, git: Git) -> None:
        """Put the attempt's snapshot on the laptop's disk, checked, under its ref."""
        await transfer.fetch(self._channel, attempt, commit, git)

    async def acknowledge(self, attempts: Sequence[str]) -> None:
        """Say that the laptop holds all of these, so that their trees may be used again."""
        for attempt in attempts:
            self._channel.packs.pop(attempt, None)
        await self._channel.call("acknowledge", attempts=list(attempts))

    async def unacknowledged(self) -> list[str]:
        return cast(list[str], await self._channel.call("unacknowledged"))

    async def stop(self, attempt: str, reason: StopReason) -> None:
        """Ask it to end, and refuse it if its launch is still to come. `ended` follows."""
        await self._channel.call("stop", attempt=attempt, reason=reason)

    async def inspect(self, attempt: str, cursor: int) -> dict[str, Any]:
        """A fresh recovery record."""
        record = await self._channel.call("inspect", attempt=attempt, cursor=cursor)
        return cast(dict[str, Any], record)

    async def log(self, attempt: str, offset: int) -> bytes:
        """A piece of the attempt's raw, redacted output; nothing at its end."""
        return await self._channel.read(attempt, "log", offset)

    async def run(self, command: str, timeout: float) -> tuple[int, str]:
        """Run bash with the agents' PATH: its exit code (124 if it timed out) and its output."""
        patience = timeout + CALL_TIMEOUT
        code, output = await self._channel.call("run", patience, command=command, timeout=timeout)
        return code, output

    async def gc(self, keep: Collection[str]) -> dict[str, int]:
        """Remove acknowledged attempts other than `keep`, and idle trees. Returns counts."""
        counts = await self._channel.call("gc", TRANSFER_TIMEOUT, keep=list(keep))
        return cast(dict[str, int], counts)
