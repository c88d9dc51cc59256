"""What crosses the link between the coordinator and a host, as plain JSON values."""

from typing import Any, Literal, TypedDict

Verdict = Literal["busy", "idle", "unknown", "dead"]

StopReason = Literal["stop", "cancel", "fence", "recover", "budget"]

Outcome = Literal[
    "finished",  # the agent ended its turn normally
    "crashed",  # it ended any other way, by its own doing
    "deadline",
    "stopped",  # on the coordinator's word
    "question",
    "fault",  # not the agent's doing, so it costs no attempt
]

Fault = Literal[
    "usage_limit",
    "logged_out",
    "outage",
    "cannot_start",  # the agent's program is missing, or refuses to run on this host
    "setup",
    "sandbox",  # radar's own could not start
    "disk_full",
    "killed",  # a signal from outside: the out-of-memory killer, Slurm, a person
    "host_lost",  # the keeper died, or the host rebooted
    "budget",  # the attempt spent its allowance
]


class AgentSpec(TypedDict):
    name: str
    command: str | None  # None for a built-in agent
    model: str | None
    env: dict[str, str]
    key_env: str | None  # the one paid key that stays in the agent's environment
    budget_usd: float | None  # what is left of the budget
    yolo: bool  # the user asked to lift the agent's own permission checks
    resume: str | None  # a session of an earlier attempt on this host


class Note(TypedDict):
    title: str
    text: str


class Launch(TypedDict):
    """Everything a keeper needs to run one attempt with the link down."""

    attempt: str  # "T12.3": the task's third launch, free ones included
    task: str  # "T12"
    number: int  # charges so far + 1
    fence: int
    incarnation: str
    project: str
    base: str  # the trunk commit that the snapshot is made on
    start: str  # the commit that the tree starts from: base, or one commit on it
    goal: str
    accept: str
    brief: str
    notes: list[Note]  # what the worker's `radar` can search
    agent: AgentSpec
    setup: str | None  # None: infer it from a lockfile
    env: dict[str, str]  # the project's and the task's, for setup and the agent
    files: dict[str, str]  # ignored files that the tree needs: path to base64 content
    ignores: list[str]  # the user's own ignore patterns, which no commit carries
    secrets: list[str]  # values to keep out of journals and logs
    deadline: float  # seconds, as are the next two
    stall_after: float
    heartbeat: float
    confine: "Confinement | None"


class Confinement(TypedDict):
    """The terms of radar's sandbox for an agent. A path may start with ~, the host's home."""

    checkout: str | None  # None on a host, which has none
    read: list[str]
    keep: list[str]
    hide: list[str]  # even inside those


class Usage(TypedDict):
    """What one attempt used. None means unknown, which is not zero."""

    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class Step(TypedDict):
    """One readable line of what an agent did."""

    kind: Literal["text", "tool", "result", "error", "info"]
    text: str


class Ending(TypedDict):
    outcome: Outcome
    fault: Fault | None
    detail: str  # one sentence on why it ended so
    fix: str | None  # for a fault, a command to run on the host
    reset_at: float | None  # for a usage limit, Unix time
    exit_code: int | None
    duration: float  # seconds that the agent ran
    commit: str | None  # the snapshot: one commit on base, or None if the tree equals base
    quarantine: str | None  # the tree's path on the host, if it could not be saved whole
    message: str  # the agent's last words, or its question
    session: str | None
    usage: Usage


def bare_ending(fault: Fault | None, detail: str) -> Ending:
    """An ending with nothing to tell of an agent: a fault, or else a stop."""
    return Ending(
        outcome="fault" if fault else "stopped",
        fault=fault,
        detail=detail,
        fix=None,
        reset_at=None,
        exit_code=None,
        duration=0,
        commit=None,
        quarantine=None,
        message="",
        session=None,
        usage=Usage(input_tokens=None, output_tokens=None, cost_usd=None),
    )


EventKind = Literal[
    "queued",  # {detail}: waiting for a scheduler
    "started",  # {}: the agent's process runs
    "heartbeat",  # {verdict, source, quiet: seconds without semantic progress}
    "step",  # a Step
    "usage",  # a Usage: the attempt's totals so far
    "stall",  # a recovery record, once per incarnation
    "claim",  # {text}
    "note",  # {text}
    "unconfined",  # {text}: why no sandbox holds a built-in agent on a host
    "refused",  # {text}: the worker tried a manager's command or a force-push
    "ended",  # an Ending; always the last event
]


class Event(TypedDict):
    attempt: str
    incarnation: str
    fence: int
    seq: int  # from 1, with no gaps
    at: float  # Unix time on the host
    kind: EventKind
    data: dict[str, Any]


class HostFacts(TypedDict):
    agents: list[str]  # the built-in agents found on PATH
    path: str  # the PATH that agents get
    python: str
    git: str
    psutil: bool  # without it, an inspection lists no processes
    cpus: int
    memory_free: int  # bytes, as is the next
    disk_free: int


class HostSettings(TypedDict):
    """What the worker is told when a link opens."""

    name: str
    dir: str
    fleet: str
    local: bool
    path: str | None
    min_disk_mb: int
    launcher: str
    memory_max: str | None
    cpu_quota: str | None
    slurm_options: list[str]


class Record(TypedDict):
    """The part of a launch that stays on the host's disk. It holds no secret."""

    attempt: str
    task: str
    fence: int
    incarnation: str
    project: str
    base: str
    start: str
    heartbeat: float
