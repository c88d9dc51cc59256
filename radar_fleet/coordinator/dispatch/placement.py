"""Choosing the agent and the host for a task, or saying what it waits for."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.config import Host, Project
from radar_fleet.coordinator.collect.faults import HORIZON
from radar_fleet.coordinator.collect.links import RECONNECT_MOST, REFRESH
from radar_fleet.coordinator.dispatch import ladder
from radar_fleet.coordinator.dispatch.budget import Purse
from radar_fleet.coordinator.driver import Driver
from radar_fleet.model import Attempt, Pause, Resource, Task

_MB = 1024 * 1024

# Kinds of wait, from the mildest. Only a busy agent is never passed over for the next one.
BUSY, PAUSED, STUCK, MISSING = range(4)


class Wait(NamedTuple):
    kind: int
    reason: str
    fix: str | None = None
    until: float | None = None  # when to look again; None if an event will say


class Place(NamedTuple):
    agent: str
    host: str


class Board:
    """The fleet at one moment, and the places handed out since."""

    def __init__(
        self,
        driver: Driver,
        unsettled: Sequence[Attempt],
        pauses: Sequence[Pause],
        purses: dict[str, Purse],
    ) -> None:
        self.config = driver.config
        self.hosts = driver.hosts
        self.pauses = pauses
        self.purses = purses
        self.now = time.time()
        self._on_host = Counter(attempt.host for attempt in unsettled)
        self._by_agent = Counter(a.agent for a in unsettled if a.state == "live" and not a.lapsed)
        self._next_start: dict[Place, float] = driver.keep("next start", dict)
        self._warm: set[tuple[str, str]] = driver.keep("hosts with a project", set)

    def free_slots(self) -> int:
        hosts = (host for host in self.config.hosts.values() if host.name in self.hosts.up)
        return sum(self._free(host) for host in hosts if not host.drain)

    def place(
        self,
        task: Task,
        project: Project,
        history: Sequence[Attempt],
        agent: str | None = None,
        host: str | None = None,
    ) -> Place | Wait:
        """`agent` and `host` are a person's choice."""
        rung = ladder.Rung([agent], None) if agent else ladder.rung(self.config, task, history)
        last = history[-1] if history else None
        names = [host] if host else project.hosts or self.config.hosts
        hosts = [self.config.hosts[name] for name in names]
        waits: list[Wait] = []
        for name in rung.agents:
            found = self._best_host(name, hosts, project, last)
            if isinstance(found, Place) or found.kind == BUSY:
                return found
            waits.append(found)
        if rung.last_resort and all(wait.kind > PAUSED for wait in waits):
            return self._best_host(rung.last_resort, hosts, project, last)
        wait = _mildest(waits)
        if wait.kind == MISSING and len(waits) > 1:
            where = ", ".join(host.name for host in hosts)
            reason = f"No agent was found on {where}. Install one of {', '.join(rung.agents)}"
            return wait._replace(reason=f"{reason}, or name a command in {self.config.file}.")
        return wait

    def take(self, place: Place, project: Project, sharing: int) -> float | None:
        """Count a new attempt, and return its share of a budget that `sharing` tasks may want."""
        agent = self.config.agent(place.agent)
        stagger = agent.stagger
        if stagger is None:
            stagger = 0 if agent.command else TRAITS[agent.name].stagger
        self._next_start[place] = self.now + stagger
        self._warm.add((place.host, project.name))
        allowance = None
        if purse := self.purses.get(place.agent):
            room = (agent.max_parallel or sharing) - self._by_agent[agent.name] * bool(
                agent.max_parallel
            )
            allowance = purse.free / max(1, min(sharing, room, self.free_slots()))
            self.purses[place.agent] = purse._replace(free=purse.free - allowance)
        self._on_host[place.host] += 1
        self._by_agent[place.agent] += 1
        return allowance

    def _free(self, host: Host) -> int:
        return max(0, host.slots - self._on_host[host.name])

    def _best_host(
        self, agent: str, hosts: Sequence[Host], project: Project, last: Attempt | None
    ) -> Place | Wait:
        obstacles = [(host, self._obstacle(agent, host, project, last)) for host in hosts]
        usable = [host for host, obstacle in obstacles if obstacle is None]
        if not usable:
            return _mildest([obstacle for _, obstacle in obstacles if obstacle])

        def merit(host: Host) -> tuple[bool, float, bool]:
            resumes = bool(last and last.session and (last.agent, last.host) == (agent, host.name))
            return resumes, self._free(host) / host.slots, (host.name, project.name) in self._warm

        return Place(agent, max(usable, key=merit).name)

    def _obstacle(
        self, agent: str, host: Host, project: Project, last: Attempt | None
    ) -> Wait | None:
        return (
            self._host_is_away(host)
            or self._agent_is_away(agent, host, project)
            or self._too_soon_to_replace(host, last)
            or self._no_room(agent, host)
        )

    def _host_is_away(self, host: Host) -> Wait | None:
        name = host.name
        if host.drain:
            return Wait(STUCK, f"{name} is drained.", "radar host list")
        if name in self.hosts.connecting:
            return Wait(BUSY, f"{name} is being reached.")
        if name in self.hosts.up:
            return None
        reason = str(self.hosts.problems.get(name, f"{name} is not connected."))
        if (given_up := self.hosts.lost_at.get(name, 0) + HORIZON) > self.now:
            return Wait(PAUSED, reason, until=given_up)
        return Wait(STUCK, reason, "radar doctor")

    def _agent_is_away(self, agent: str, host: Host, project: Project) -> Wait | None:
        found = self.hosts.up[host.name].link.facts["agents"]
        if not self.config.agent(agent).command and agent not in found:
            return Wait(MISSING, f"{agent} was not found on {host.name}.", "radar doctor")
        waits = []
        for pause in self.pauses:
            if pause.resource.covers(Resource(agent, host.name, project.name)):
                ends = not pause.fix and pause.until and pause.until < self.now + HORIZON
                reason = f"{pause.resource} is paused: {pause.reason}"
                waits.append(Wait(PAUSED if ends else STUCK, reason, pause.fix, pause.until))
        return max(waits, key=lambda wait: wait.kind, default=None)

    def _too_soon_to_replace(self, host: Host, last: Attempt | None) -> Wait | None:
        if last is None or last.state != "live":
            return None
        if last.host == host.name:
            return Wait(PAUSED, f"{last.id} may still be at work on {host.name}.")
        # After the laptop's own outage, every host gets time to come back with its work.
        settled = self.hosts.up[host.name].since + min(self.config.lease / 2, RECONNECT_MOST)
        if settled > self.now:
            return Wait(BUSY, f"{last.host} may be about to come back.", until=settled)
        return None

    def _no_room(self, agent: str, host: Host) -> Wait | None:
        name, facts = host.name, self.hosts.up[host.name].link.facts
        most = self.config.agent(agent).max_parallel
        if not self._free(host):
            return Wait(BUSY, f"All {host.slots} slots of {name} are taken.", "radar collect")
        if most and self._by_agent[agent] >= most:
            return Wait(BUSY, f"{agent} is at its max_parallel of {most}.", "radar collect")
        if agent in self.purses and self.purses[agent].promised:
            return Wait(BUSY, f"The rest of {agent}'s budget is promised to running attempts.")
        for what, free, least in (
            ("memory", facts["memory_free"], host.min_memory_mb),
            ("disk", facts["disk_free"], host.min_disk_mb),
        ):
            if free < least * _MB:
                reason = f"{name} has {free // _MB} MB of {what} free, and needs {least} MB."
                kind = PAUSED if self._on_host[name] else STUCK
                return Wait(kind, reason, "radar doctor", self.now + REFRESH)
        if (start := self._next_start.get(Place(agent, name), 0)) > self.now:
            return Wait(BUSY, f"{agent} has only just been started on {name}.", until=start)
        return None


def _mildest(waits: Sequence[Wait]) -> Wait:
    """The wait that says most about when the task can start, due when the first of them is."""
    soonest = min((wait.until for wait in waits if wait.until), default=None)
    return min(waits, key=lambda wait: wait.kind)._replace(until=soonest)
