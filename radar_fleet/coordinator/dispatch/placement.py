"""Choosing the agent and the host for a task, or saying what it waits for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.config import Config, Host, Project
from radar_fleet.coordinator.dispatch import ladder
from radar_fleet.coordinator.patience import Patience
from radar_fleet.model import Attempt, Pause, Purse, Resource, Task
from radar_fleet.protocol import HostFacts

REFRESH = 20.0  # seconds between looks at a host's free memory and disk
RECONNECT_MOST = 30.0  # seconds between tries to reach a host
_MB = 1024 * 1024


class Delay(IntEnum):
    """From the mildest. Only a busy agent is never passed over for the next one."""

    BUSY = 0
    PAUSED = 1  # it ends by itself, so the run waits
    STUCK = 2
    MISSING = 3


BUSY, PAUSED, STUCK, MISSING = Delay


class Wait(NamedTuple):
    kind: Delay
    reason: str
    fix: str | None = None
    until: float | None = None  # when to look again; None if an event will say
    is_reported: bool = False  # a pause or a host's problem tells the user the same


class Place(NamedTuple):
    agent: str
    host: str


class HostState(NamedTuple):
    facts: HostFacts | None = None  # None while there is no link
    since: float | None = None  # when the link was made or lost; None if this run never had one
    is_connecting: bool = False
    problem: str | None = None
    needs_user: bool = False  # trying again will not mend the problem
    is_moving: bool = False  # its `dir` was changed, and attempts still work in the old one


@dataclass
class EarlierStarts:
    """What one board leaves to the next."""

    next_allowed: dict[Place, float] = field(default_factory=dict)
    hosts_with_project: set[tuple[str, str]] = field(default_factory=set)


@dataclass
class Board:
    """The fleet at one moment, and the places handed out since."""

    config: Config
    hosts: Mapping[str, HostState]  # for every configured host
    at_work: Sequence[Attempt]
    pauses: Sequence[Pause]
    purses: dict[str, Purse]
    starts: EarlierStarts
    patience: Patience
    now: float

    def __post_init__(self) -> None:
        self._on_host = Counter(attempt.host for attempt in self.at_work)
        self._by_agent = Counter(
            a.agent for a in self.at_work if a.state == "live" and not a.lapsed
        )

    def slot_will_free(self) -> bool:
        busy = (self.hosts.get(name, HostState()) for name in self._on_host)
        return any(h.is_connecting for h in self.hosts.values()) or any(h.facts for h in busy)

    def free_slots(self) -> int:
        hosts = (host for host in self.config.hosts.values() if self.hosts[host.name].facts)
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
        if last and self._is_saving(last):
            return Wait(PAUSED, f"{last.id} is still saving its work.")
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
        self.starts.next_allowed[place] = self.now + stagger
        self.starts.hosts_with_project.add((place.host, project.name))
        allowance = None
        if purse := self.purses.get(place.agent):
            most = limit - self._by_agent[agent.name] if (limit := agent.max_parallel) else sharing
            allowance = purse.free / max(1, min(sharing, most, self.free_slots()))
            self.purses[place.agent] = purse._replace(free=purse.free - allowance)
        self._on_host[place.host] += 1
        self._by_agent[place.agent] += 1
        return allowance

    def _is_saving(self, last: Attempt) -> bool:
        """The next attempt starts from what a cancel or an edit cut short, if its host can tell."""
        state = self.hosts.get(last.host, HostState())
        is_at_work = any(attempt.id == last.id for attempt in self.at_work)
        in_reach = is_at_work and bool(state.facts or state.is_connecting)
        return last.state == "fenced" and last.stop == "cancel" and in_reach and not last.lapsed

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
            has_project = (host.name, project.name) in self.starts.hosts_with_project
            return resumes, self._free(host) / host.slots, has_project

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
        name, state = host.name, self.hosts[host.name]
        if host.drain:
            return Wait(STUCK, f"{name} is drained.", "radar host list")
        if state.is_connecting:
            return Wait(BUSY, f"{name} is being reached.")
        if state.facts and state.is_moving:
            return Wait(PAUSED, f"{name} first finishes the attempts in its earlier `dir`.")
        if state.facts:
            return None
        reason = state.problem or f"{name} is not connected."
        if not state.needs_user and self.patience.is_endless:
            return Wait(PAUSED, reason)
        if not state.needs_user and state.since and self.now < self.patience.ends(state.since):
            return Wait(PAUSED, reason, until=self.patience.ends(state.since))
        return Wait(STUCK, reason, "radar doctor", is_reported=bool(state.problem))

    def _facts(self, host: Host) -> HostFacts:
        facts = self.hosts[host.name].facts
        assert facts
        return facts

    def _agent_is_away(self, agent: str, host: Host, project: Project) -> Wait | None:
        if not self.config.agent(agent).command and agent not in self._facts(host)["agents"]:
            return Wait(MISSING, f"{agent} was not found on {host.name}.", "radar doctor")
        wanted = Resource(agent, host.name, project.name)
        waits = [self._during(pause) for pause in self.pauses if pause.resource.covers(wanted)]
        return max(waits, key=lambda wait: wait.kind, default=None)

    def _during(self, pause: Pause) -> Wait:
        reason = f"{pause.resource} is paused: {pause.reason}"
        if pause.fix or pause.until is None:
            return Wait(STUCK, reason, pause.fix, pause.until, is_reported=True)
        ends = self.patience.ends(pause.since, briefly=pause.fault == "setup")
        if self.now < ends:
            return Wait(PAUSED, reason, until=min(pause.until, ends))
        if pause.fault == "usage_limit":
            return Wait(PAUSED, reason, until=pause.until)
        return Wait(STUCK, reason, "radar run", pause.until)

    def _too_soon_to_replace(self, host: Host, last: Attempt | None) -> Wait | None:
        if last is None or last.state != "live":
            return None
        if last.host == host.name:
            return Wait(PAUSED, f"{last.id} may still be at work on {host.name}.")
        # After the laptop's own outage, every host gets time to come back with its work.
        settled = (self.hosts[host.name].since or 0) + min(self.config.lease / 2, RECONNECT_MOST)
        if settled > self.now:
            return Wait(BUSY, f"{last.host} may be about to come back.", until=settled)
        return None

    def _no_room(self, agent: str, host: Host) -> Wait | None:
        name, facts = host.name, self._facts(host)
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
        if (start := self.starts.next_allowed.get(Place(agent, name), 0)) > self.now:
            return Wait(BUSY, f"{agent} has only just been started on {name}.", until=start)
        return None


def _mildest(waits: Sequence[Wait]) -> Wait:
    """The wait that says most about when the task can start, due when the first of them is."""
    soonest = min((wait.until for wait in waits if wait.until), default=None)
    return min(waits, key=lambda wait: wait.kind)._replace(until=soonest)
