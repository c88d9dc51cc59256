"""What the adapters share: reading JSON events that may be malformed, and explaining an end."""

import json
import math
import os
import re
import shutil
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Literal

from radar_fleet.agents.contract import Adapter, Conclusion, Run
from radar_fleet.agents.exit_words import exit_sentence, storable
from radar_fleet.agents.provider_errors import failed_start, provider_error
from radar_fleet.agents.sessions import Sessions
from radar_fleet.environment.toolchains import search_path
from radar_fleet.errors import RadarError
from radar_fleet.protocol import Step
from radar_fleet.system.files import write_inside

Event = dict[str, Any]

_MESSAGE_LIMIT = 16_000
_SESSION_ID = re.compile(r"\w[\w-]{0,99}", re.ASCII)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
_SUBJECTS = ("command", "file_path", "path", "pattern", "url", "query", "description")


class StreamAdapter(Adapter):
    """An agent that reports in JSON lines. Its verdict is unknown until one says work began."""

    title: str

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.name = run.agent["name"]
        self.started = False
        self.ending: Conclusion | None = None  # how it would be explained if it ended now
        self._abandoned: Conclusion | None = None
        self._tools: dict[str, str] = {}
        self.sessions = Sessions(run.sessions)
        self.resume = self.sessions.take(run.agent["resume"])
        self._resumable = self.resume is not None

    @abstractmethod
    def handle(self, event: Event) -> Iterator[Step]:
        """Follow one event. It may raise on one of the wrong shape."""

    def read(self, line: bytes) -> list[Step]:
        try:
            steps = list(self.handle(json.loads(line.decode(errors="replace"))))
        except _MALFORMED:
            self.verdict = "unknown"
            return []
        if self.started and self._resumable and self.session:
            self.sessions.keep(self.session)
        return [step for step in steps if step["text"]]

    def conclude(self, exit_code: int, stderr: str) -> Conclusion:
        ending = self._abandoned or self.ending or self._unexplained(exit_code, stderr)
        if ending.fault == "logged_out" and (key := self.run.agent["key_env"]):
            return ending._replace(
                detail=f"The key in {key} was refused: {ending.detail}", fix=None
            )
        if ending.fault == "cannot_start" and self.resume and not self.started:
            # The conversation may be gone. The next attempt starts a new one, and shows which.
            return ending._replace(detail=f"It could not resume. {ending.detail}", fault="outage")
        return ending

    def _unexplained(self, exit_code: int, stderr: str) -> Conclusion:
        if exit_code == 0 and not self.started:  # a version whose events we do not know
            return Conclusion("finished")
        detail = exit_sentence(self.title, exit_code, self.clean(stderr, _MESSAGE_LIMIT))
        if not self.started and 0 < exit_code < 128:
            if self.run.agent["budget_usd"] is not None:
                self.usage["cost_usd"] = 0.0  # an unknown cost would use up its share
            return failed_start(self.name, detail, stderr)
        return Conclusion("crashed", detail)

    def program(self, name: str | None = None) -> str:
        """Never one of the tree's own programs, which an earlier attempt could have written."""
        name = name or self.name
        folders = [f for f in search_path(self.run.env) if not f.is_relative_to(self.run.tree)]
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return found
        raise RadarError(f"`{name}` is not on the host's PATH.", "Install it, or set `path`.")

    def paid_key(self) -> str | None:
        name = self.run.agent["key_env"]
        if name is not None and not self.run.env.get(name):
            cause = f"{name}, which `api` names for {self.title}, is not set."
            raise RadarError(cause, "Export it, or remove `api` to use the login.")
        return None if name is None else self.run.env[name]

    def write(self, name: str, text: str) -> str:
        return str(write_inside(self.run.scratch, name, text.encode(errors="replace")))

    def option(self, flag: str, value: object) -> list[str]:
        return [] if value is None else [f"{flag}={value}"]

    def clean(self, value: object, limit: int = 2000) -> str:
        return storable(value.strip() if isinstance(value, str) else "", self.run.redact, limit)

    def step(self, kind: Literal["text", "tool", "result", "error", "info"], text: object) -> Step:
        return Step(kind=kind, text=self.clean(text))

    def identify(self, session: object) -> None:
        if isinstance(session, str) and _SESSION_ID.fullmatch(session):
            self.session = session

    def begin(self, session: object, about: str = "") -> Iterator[Step]:
        self.identify(session)
        first, self.started = not self.started, True
        self.moved()
        if first:
            who = " ".join(filter(None, (self.title, about)))
            verb = "resumed its conversation" if self.resume else "started a conversation"
            yield self.step("info", f"{who} {verb}. {self.run.confined.words}")

    def moved(self) -> None:
        self.progress += 1
        self.final = self._abandoned is not None
        self.verdict = "busy" if self.started else "unknown"

    def replied(self) -> None:
        """The model answered, so an earlier error is over and there is something to resume."""
        self.moved()
        self.ending, self._resumable = None, True

    def said(self, text: object) -> Step:
        self.message = self.clean(text, _MESSAGE_LIMIT) or self.message
        return self.step("text", text)

    def tool_started(self, call: object, name: object, given: Any) -> Step:
        subject = next((given[key] for key in _SUBJECTS if key in (given or {})), "")
        step = self.step("tool", f"{name}: {subject}" if subject else name)
        self.moved()
        self._tools[str(call)] = self.open_tool = step["text"]
        return step

    def tool_ended(self, call: object, output: object, failed: object) -> Step:
        self.moved()
        self._tools.pop(str(call), None)
        self.open_tool = next(reversed(self._tools.values()), None)
        if isinstance(output, list):
            output = "\n".join(part.get("text", "") for part in output)
        return self.step("error" if failed else "result", output)

    def provider_failed(self, status: object, text: object, reset_at: float | None = None) -> Step:
        """Only for the agent's own error events. Tool output must never come here."""
        step = self.step("error", text or f"The provider answered with status {status}.")
        self.ending = provider_error(self.name, status, step["text"], reset_at)
        return step

    def end(self, ending: Conclusion | None) -> None:
        self.ending, self.final, self.open_tool = ending, True, None
        self.progress += 1
        self.verdict = "idle" if self.started else "unknown"

    def abandon(self, ending: Conclusion) -> None:
        """Have the keeper end the agent for this reason, whatever it does next."""
        self._abandoned, self.final = ending, True

    def count(self, read: float, written: float) -> None:
        self.usage["input_tokens"] = (self.usage["input_tokens"] or 0) + int(read)
        self.usage["output_tokens"] = (self.usage["output_tokens"] or 0) + int(written)


def amount(table: Event, *keys: str) -> float:
    """The sum of these fields, of which some may be missing."""
    values = [table.get(key) or 0 for key in keys]
    if not all(math.isfinite(value) and 0 <= value < 1e13 for value in values):
        raise ValueError(values)
    return float(sum(values))
