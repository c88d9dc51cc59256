"""Hermes Agent, through `hermes chat`. Its hooks supply the events."""

import json
import os
import shlex
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from radar_fleet.agents.contract import Conclusion, Invocation, Run
from radar_fleet.agents.stream import Event, StreamAdapter, amount
from radar_fleet.errors import RadarError
from radar_fleet.protocol import Step
from radar_fleet.system import commands

_EVENTS = (
    *("pre_llm_call", "post_api_request", "api_request_error", "pre_tool_call", "post_tool_call"),
    *("post_llm_call", "on_session_end"),
)
# Hermes adds each new hook command to a list in its home, so these never vary.
_RECORD, _GUARD = "radar hook record", "radar hook"
_CONTEXT = """sh -c 'cat "$RADAR_SCRATCH/context.json"'"""

_POLICY = Path("/etc/hermes")
_STATUSES = {"auth": 401, "auth_permanent": 401, "billing": 402, "timeout": 408}


class Hermes(StreamAdapter):
    title = "Hermes"
    source = "hermes hooks"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Its output holds the model's text and file diffs, which must not pass for events.
        self.mark = os.urandom(8).hex()
        self._printed: deque[bytes] = deque(maxlen=10)

    def invocation(self) -> Invocation:
        run, program = self.run, self.program()
        policy = Path(run.env.get("HERMES_MANAGED_DIR") or _POLICY)
        if any((policy / name).exists() for name in ("config.yaml", ".env")):
            cause = f"Hermes has a policy in {policy}, which radar's hooks would displace."
            raise RadarError(cause, "Run Hermes as an agent with a `command` on this host.")
        _, usage = commands.run(run.wrap([program, "chat", "--help"]), run.env, cwd=run.scratch)
        takes_stdin = "--query-file" in usage
        argv = [
            *(program, "chat", "-Q", "--accept-hooks", "--source=tool", "--max-turns=1000"),
            "--yolo",  # or a command such as `python -c` waits a minute and is denied
            "--toolsets=terminal,file",  # the others keep state beyond the attempt
            *(flag for flag in ("--oneshot", "--no-restore-cwd") if flag in usage),
            *self.option("--model", run.agent["model"]),
            *self.option("--resume", self.resume),
            "--query-file=-" if takes_stdin else f"--query={self._query()}",
        ]
        env = {
            "HERMES_MANAGED_DIR": self._overlay(with_brief=not takes_stdin),
            "TERMINAL_CWD": str(run.tree),
            "RADAR_MARK": self.mark,
        }
        return Invocation(
            argv,
            {**run.env, **env},
            run.brief.encode() if takes_stdin else b"",
            events=Path(self.write("events", "")),
        )

    def _query(self) -> str:
        """Older versions take a query only as an argument, so a hook adds the brief to this."""
        self.write("context.json", json.dumps({"context": self.run.brief}))
        file = self.write("brief.md", self.run.brief)
        return f"Do the task in the brief below. If you cannot see it, read {file}"

    def _overlay(self, with_brief: bool) -> str:
        hooks = {event: [{"command": _RECORD}] for event in _EVENTS}
        hooks["pre_tool_call"].append({"command": _GUARD})
        if with_brief:
            hooks["pre_llm_call"].append({"command": _CONTEXT})
        # Its login shell would take the worker's `radar` off PATH.
        path = self.write("path.sh", f"export PATH={shlex.quote(self.run.env['PATH'])}\n")
        config = {
            "hooks": {**hooks, "output_spill": {"enabled": False}},
            "terminal": {"backend": "local", "cwd": str(self.run.tree), "shell_init_files": [path]},
        }
        return os.path.dirname(self.write("hermes/config.yaml", json.dumps(config)))

    def read(self, line: bytes) -> list[Step]:
        if self.mark.encode() in line:
            return super().read(line)
        if not self.started and line.strip():
            self._printed.append(line.strip())
        return []

    def conclude(self, exit_code: int, stderr: str) -> Conclusion:
        printed = b"\n".join(self._printed).decode(errors="replace")
        if not self.started and exit_code == 0:  # its hooks did not run, so this is all we have
            self.said(printed)
        return super().conclude(exit_code, stderr if self.started else f"{stderr}\n{printed}")

    def handle(self, event: Event) -> Iterator[Step]:
        extra = event["extra"]
        match event["hook_event_name"]:
            case "pre_llm_call":
                yield from self.begin(event["session_id"], f"({extra['model']})")
            case "post_api_request":
                self.replied()
                self.identify(event["session_id"])  # a compacted conversation gets a new id
                if usage := extra.get("usage"):
                    self.count(amount(usage, "prompt_tokens"), amount(usage, "output_tokens"))
            case "api_request_error":
                status = extra.get("status_code") or _STATUSES.get(extra["reason"])
                yield self.provider_failed(status, extra["error"]["message"])
                if self.ending and self.ending.fault == "usage_limit":
                    self.end(self.ending)  # it would sleep for ten minutes and ask again
            case "pre_tool_call":
                call = extra.get("tool_call_id")
                yield self.tool_started(call, event["tool_name"], event["tool_input"])
            case "post_tool_call":
                yield self.tool_ended(extra.get("tool_call_id"), *_outcome(extra["result"]))
            case "post_llm_call":
                yield self.said(extra["assistant_response"])
            case "on_session_end":
                early = Conclusion("crashed", "Hermes ended before its turn was complete.")
                self.end(self.ending or (Conclusion("finished") if extra["completed"] else early))


def _outcome(result: str) -> tuple[object, object]:
    """A tool's output, and whether it failed."""
    try:
        parts = json.loads(result)
        failed = parts.get("exit_code") or parts.get("error")
        return parts.get("error") or parts.get("output", result), failed
    except (ValueError, AttributeError):
        return result, False
