"""OMP, through `omp -p --mode json`."""

import json
import shlex
from collections.abc import Iterator

from radar_fleet.agents.contract import Conclusion, Invocation
from radar_fleet.agents.hooks import omp_extension
from radar_fleet.agents.stream import Event, StreamAdapter, amount
from radar_fleet.protocol import Step

_OVERLAY = {
    # It would move a long command to the background, and kill it when the turn ends.
    "bash": {"autoBackground": {"enabled": False}},
    "async": {"enabled": False},
    "retry": {"maxRetries": 0},  # each request is already tried a dozen times
    "mcp": {"enableProjectConfig": False},
}
_UNPRICED = "OMP knows no price for this model, so its budget cannot be kept. Give it a `cost`."


class Omp(StreamAdapter):
    title = "OMP"
    source = "omp --mode json"
    _priced = True

    def invocation(self) -> Invocation:
        run = self.run
        self.paid_key()
        guard = omp_extension(shlex.join([self.program("radar"), "hook"]))
        argv = [
            # Started in the tree, it would take a paid key from the project's .env file.
            *("env", "-C", str(run.scratch), self.program(), f"--cwd={run.tree}"),
            *("-p", "--mode=json", "--no-title", "--no-extensions"),
            "--approval-mode=yolo",  # in any other mode it cannot run a command unattended
            f"--extension={self.write('guard.ts', guard)}",
            f"--config={self.write('overlay.yml', json.dumps(_OVERLAY))}",
            f"--session-dir={run.sessions}",
            *self.option("--model", run.agent["model"]),
            *self.option("--fork", self.resume),  # --resume would go back to the first tree
        ]
        return Invocation(argv, run.env, run.brief.encode())

    def handle(self, event: Event) -> Iterator[Step]:
        match event["type"]:
            case "session":
                self.identify(event["id"])
            case "agent_start":
                yield from self.begin(None)
            case "message_update" | "tool_execution_update":
                self.moved()
            case "message_end" if event["message"]["role"] == "assistant":
                yield from self._reply(event["message"])
            case "tool_execution_start":
                yield self.tool_started(event["toolCallId"], event["toolName"], event["args"])
            case "tool_execution_end":
                output = event["result"]["content"]
                yield self.tool_ended(event["toolCallId"], output, event.get("isError"))
            case "agent_end" if event.get("isTerminal", True):
                self.end(self.ending)

    def _reply(self, message: Event) -> Iterator[Step]:
        self._spend(message["usage"])
        if message["stopReason"] == "error":
            yield self.provider_failed(message.get("errorStatus"), message.get("errorMessage"))
            return
        self.replied()
        texts = [part["text"] for part in message["content"] if part["type"] == "text"]
        yield self.said("\n".join(texts))
        if message["stopReason"] == "stop":
            self.ending = Conclusion("finished")
        elif not self._priced and self.run.agent["budget_usd"] is not None:
            self.abandon(Conclusion("fault", _UNPRICED, "cannot_start"))

    def _spend(self, usage: Event) -> None:
        read, written = amount(usage, "input", "cacheRead", "cacheWrite"), amount(usage, "output")
        self.count(read, written)
        cost = amount(usage["cost"], "total")
        self._priced &= cost > 0 or read + written == 0  # it prints zero if it knows no price
        total = round((self.usage["cost_usd"] or 0) + cost, 6)
        self.usage["cost_usd"] = total if self._priced else None
