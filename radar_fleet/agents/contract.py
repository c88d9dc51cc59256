"""What the keeper asks of an agent's adapter, and what it gives one."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from radar_fleet.protocol import AgentSpec, Fault, Outcome, Step, Usage, Verdict


class Confined(NamedTuple):
    """What keeps an agent from the rest of its machine."""

    by: Literal["radar", "itself", "nothing"]
    words: str


class Run(NamedTuple):
    """One attempt, as its adapter sees it."""

    agent: AgentSpec
    brief: str
    tree: Path  # the working directory, as the agent sees it
    git_dir: Path  # the tree's private git directory
    scratch: Path  # this attempt's own folder, outside the tree; the agent may write there
    sessions: Path  # a folder that the task's attempts on this host share
    env: dict[str, str]  # the environment so far, with the worker's `radar` first on PATH
    confined: Confined
    redact: Callable[[str], str] = str  # applied before a text is cut, which could split a secret
    wrap: Callable[[Sequence[str]], list[str]] = list  # puts a command where the agent will run


class Invocation(NamedTuple):
    argv: list[str]
    env: dict[str, str]  # the whole environment
    stdin: bytes  # written to a pipe, which is then closed
    events: Path | None = None  # a file of event lines to follow, besides standard output
    exclude: tuple[str, ...] = ()  # gitignore patterns for what the agent's tooling leaves
    stop_signal: int = signal.SIGTERM  # asks it to stop, before its processes are swept


class Conclusion(NamedTuple):
    """How the agent's own events explain its end. They never decide whether work is good."""

    outcome: Outcome
    detail: str = ""
    fault: Fault | None = None
    fix: str | None = None
    reset_at: float | None = None


class Adapter(ABC):
    """Starts one agent for one attempt, and reads what it prints."""

    source = "none"  # where `verdict` comes from

    def __init__(self, run: Run) -> None:
        self.run = run
        self.verdict: Verdict = "unknown"
        self.progress = 0  # rises with each event that shows the work moving
        self.open_tool: str | None = None
        self.final = False  # the agent has said its last word, and should now exit
        self.message = ""
        self.session: str | None = None
        self.usage = Usage(input_tokens=None, output_tokens=None, cost_usd=None)

    @abstractmethod
    def invocation(self) -> Invocation:
        """Prepare the launch. Raises RadarError if this agent cannot run here."""

    @abstractmethod
    def read(self, line: bytes) -> list[Step]:
        """Take one line of standard output or of the events file. Never raises."""

    @abstractmethod
    def conclude(self, exit_code: int, stderr: str) -> Conclusion:
        """Explain the end, given the exit code (negative for a signal) and stderr's tail."""
