"""The words of the domain, as types."""

import re
from enum import StrEnum
from typing import Literal, NamedTuple

from radar_fleet.errors import UsageError

BUILT_IN_AGENTS = ("claude", "codex", "omp", "hermes")

TRUNK = "refs/heads/radar/landed"

RUNG = 3  # charged attempts by one agent before the relay takes over
ROUND = 2 * RUNG  # charged attempts before a task waits for its owner
FREE_FAULTS = 10  # of a task's own, before it does
CHECK_ERRORS = 3  # times in a row that its command could not be checked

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


class Task(NamedTuple):
    id: int
    project: str
    goal: str
    accept: str
    accept_version: int  # rises when the command or `may_change` does, which voids passes
    state: State
    reason: str | None  # why it is blocked, parked or cancelled, or what it last waited for
    fix: str | None  # the command to paste when it is blocked
    failure: str | None  # what the next attempt is told
    change: str | None  # what will be different about the next attempt
    agent: str | None
    model: str | None
    priority: int
    may_change: list[str]
    locks: list[str]
    options: Options
    fence: int
    round: int
    charges: int  # in this round
    attempt: str | None  # the one whose work `commit_id` is
    base: str | None  # the parent of `commit_id`, or the same commit if there is no work
    commit_id: str | None  # the latest work
    landed: str | None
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
    def env(self) -> dict[str, str]:
        return self.options.env or {}

    @property
    def cap(self) -> int:
        return min(self.options.tries or ROUND, ROUND)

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
    state: Literal["live", "fenced", "ended"]  # fenced: replaced, but its work is still to save
    stop: str | None  # why it was asked to stop
    cursor: int  # the last journal event that the registry holds
    lease_at: float  # on the registry's awake clock
    verdict: str
    source: str
    outcome: str | None
    fault: str | None
    detail: str | None
    failure: str | None
    charged: bool
    change: str | None
    commit_id: str | None
    session: str | None
    paid: bool  # it ran on an API key
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    launched_at: float
    started_at: float | None
    seen_at: float | None
    ended_at: float | None


def task_name(task: int) -> str:
    return f"T{task}"


def parse_task_id(text: str) -> int:
    if found := re.fullmatch(r"[Tt]?([0-9]{1,15})", text.strip()):
        return int(found[1])
    raise UsageError(f"{text!r} is not a task id.", "Ids read T12; `radar task list` shows them.")


def attempt_ref(attempt: str) -> str:
    return f"refs/radar/attempts/{attempt}"
