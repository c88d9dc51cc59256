"""The words of the domain, as types."""

import hashlib
import json
import re
from collections.abc import Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

from radar_fleet.errors import UsageError
from radar_fleet.model.holds import Hold, Question
from radar_fleet.protocol import Fault, StopReason, Verdict

BUILT_IN_AGENTS = ("claude", "codex", "omp", "hermes")

TRUNK = "refs/heads/radar/landed"

RUNG = 3  # charged attempts by one agent before the relay takes over
ROUND = 2 * RUNG  # charged attempts before a task waits for its owner
FREE_RETRIES = 10  # uncharged returns to an agent, before it does
GOAL_LIMIT = 200_000  # characters
COMMAND_LIMIT = 16_000


class State(StrEnum):
    OPEN = "open"
    WORKING = "working"
    CLAIMED = "claimed"
    VERIFIED = "verified"
    DONE = "done"
    BLOCKED = "blocked"
    PARKED = "parked"
    CANCELLED = "cancelled"


Result = Literal["pass", "fail", "error"]

Purpose = Literal[
    "candidate",  # the acceptance command on the task's own commit
    "baseline",  # the same on its base, before any work
    "pristine",  # a gate command with trunk's tests put back
    "post-merge",  # the acceptance command on the tip of a train
    "check",  # the project's check
    "recheck",  # a landed task's command
]


Trouble = Literal["setup", "needs_user", "outage"]


class Check(NamedTuple):
    """One run of one command on one commit."""

    result: Result
    command: str
    commit: str
    tree: str
    exit_code: int | None
    duration: float
    output: str  # bounded and redacted
    flaky: bool = False
    trouble: Trouble | None = None  # why the result is "error"


class NewTask(NamedTuple):
    """What the manager says when opening a task."""

    project: str
    goal: str
    accept: str
    agent: str | None = None
    model: str | None = None
    after: tuple[int, ...] = ()
    may_change: tuple[str, ...] = ()
    locks: tuple[str, ...] = ()
    priority: int = 0
    pinned: tuple[tuple[str, bytes], ...] = ()
    options: "Options | None" = None


class Options(NamedTuple):
    """Settings of one task that come from its feature list."""

    env: dict[str, str] | None = None  # for its agent and its acceptance command
    preface: str | None = None  # opens the brief
    setup: str | None = None
    deadline: float | None = None
    tries: int | None = None  # fewer than a round's
    yolo: bool = False
    ignored: Sequence[str] = ()  # paths whose edits are dropped from the agent's work


class Task(NamedTuple):
    id: int
    project: str
    kind: Literal["change", "report", "plan"]
    goal: str
    accept: str
    accept_version: int  # rises when the command or `may_change` does, which voids passes
    state: State
    resume: str | None  # the state that a blocked or parked task goes back to
    hold: Hold | None  # why it waits for the user
    reason: str | None  # why it was given up, or what else it waits for
    failure: str | None  # what the next attempt is told
    change: str | None  # what will be different about the next attempt
    agent: str | None
    model: str | None
    priority: int
    may_change: list[str]
    locks: list[str]
    alone: list[str]  # paths on which it conflicted twice, and now goes first
    options: Options
    waiting: int  # dependencies that have not landed
    fence: int
    round: int
    charges: int  # in this round
    attempt: str | None  # the one that made `commit_id`; None for work from anywhere else
    base: str | None  # the parent of `commit_id`, or the same commit for work already on trunk
    commit_id: str | None  # the latest work
    checkpoint: bool  # that work comes from an attempt that did not end normally
    marks: list[str]  # what a reader of the evidence should know about that work
    record: int | None  # the pass that proves it
    landing: int | None  # the intent under which it is landing right now
    landed: str | None
    landed_at: float | None
    override: str | None  # the reason, if it was closed without a pass
    retired: bool  # its command no longer gates later landings
    opened_at: float
    updated_at: float

    @property
    def name(self) -> str:
        return task_name(self.id)

    @property
    def title(self) -> str:
        return self.goal.strip().partition("\n")[0].strip()

    @property
    def question(self) -> str | None:
        return self.hold.text if isinstance(self.hold, Question) else None

    @property
    def token(self) -> str:
        """Ties a decision to what its maker was shown. Anything else to decide on changes it."""
        work = (self.round, self.fence, self.commit_id, self.question)
        about = json.dumps([self.id, self.goal, self.accept_version, *work])
        return hashlib.sha256(about.encode()).hexdigest()[:8]

    @property
    def env(self) -> dict[str, str]:
        return self.options.env or {}

    @property
    def cap(self) -> int:
        return min(self.options.tries or ROUND, ROUND)

    @property
    def exclusive(self) -> list[str]:
        """What no other task may hold while this one is between dispatch and landing."""
        return [*self.locks, *(f"{self.project}:{path}" for path in self.alone)]

    @property
    def finished(self) -> bool:
        """Nothing more will happen to it. A task that is closed may still have to land."""
        return bool(self.landed or self.override) or self.state is State.CANCELLED


class Attempt(NamedTuple):
    id: str
    task: int
    fence: int
    incarnation: str
    round: int
    number: int  # the task's charges when it started, plus one
    agent: str
    model: str | None
    host: str
    base: str
    start: str
    conflicts: list[str]  # paths that hold conflict markers in `start`
    resumes: str | None  # the session of an earlier attempt that it continues
    allowance: float | None  # the dollars it may spend, if it runs on an API key
    change: str | None  # what is different from the attempt before
    state: Literal["live", "fenced", "ended"]  # fenced: replaced, with its work still to save
    lapsed: bool  # its lease ran out, so the task may start elsewhere
    stalled: bool  # a stall was reported, and it has taken no step since
    stop: StopReason | None
    cursor: int  # the last journal event that the registry holds
    verdict: Verdict
    source: str
    outcome: str | None  # as its keeper said, then as the gate found: see docs/concepts.md
    fault: Fault | None
    detail: str | None
    failure: str | None
    charged: bool
    commit_id: str | None
    uncollected: bool  # its work could not be brought to the laptop, so the host keeps it
    session: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    launched_at: float
    started_at: float | None
    seen_at: float | None
    ended_at: float | None

    @property
    def is_lost(self) -> bool:
        """Another attempt may take its task."""
        return self.state == "live" and self.lapsed and not self.stop


class Resource(NamedTuple):
    """What a pause applies to. An empty name stands for all."""

    agent: str = ""
    host: str = ""
    project: str = ""

    def covers(self, other: "Resource") -> bool:
        return all(mine in ("", theirs) for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        subject = self.agent or (self.project and f"project {self.project}")
        if subject and self.host:
            return f"{subject} on {self.host}"
        return subject or f"host {self.host}"


class Pause(NamedTuple):
    resource: Resource
    fault: str
    reason: str
    fix: str | None  # set when only the user can mend it
    since: float  # of the first in a row of pauses for this fault
    until: float | None  # None: until it is lifted


class Purse(NamedTuple):
    """An agent's budget, in dollars. Less than a cent counts as nothing."""

    budget: float
    left: float  # not spent
    free: float  # nor promised to running attempts

    @property
    def spent(self) -> bool:
        return self.left < 0.01

    @property
    def promised(self) -> bool:
        return self.free < 0.01


class Job(NamedTuple):
    """One thing that the coordinator does, and tries again if it fails."""

    step: Literal[
        "read", "dispatch", "carry over", "collect", "fetch", "verify", "land", "publish", "chore"
    ]
    subject: str = ""  # a task, an attempt, a host or a project; for a chore, what it does


def task_name(task: int) -> str:
    return f"T{task}"


def parse_task_id(text: str) -> int:
    if found := re.fullmatch(r"[Tt]?([0-9]{1,15})", text.strip()):
        return int(found[1])
    raise UsageError(f"{text!r} is not a task id.", "Ids read T12; `radar task list` shows them.")


def attempt_ref(attempt: str) -> str:
    return f"refs/radar/attempts/{attempt}"


def salvage_ref(attempt: str) -> str:
    return f"refs/radar/salvage/{attempt}"


def candidate_ref(name: str) -> str:
    """Keeps a commit that the coordinator made out of an attempt's or a task's work."""
    return f"refs/radar/candidates/{name}"
