"""Claude Code, through `claude -p` and its stream of JSON events."""

import json
import shlex
import signal
from collections.abc import Iterator
from typing import Any

from radar_fleet.agents.confinement import writable_folders
from radar_fleet.agents.contract import Conclusion, Invocation, Run
from radar_fleet.agents.hooks import hook_entry
from radar_fleet.agents.stream import Event, StreamAdapter, amount
from radar_fleet.protocol import Step

_DEFAULTS = {
    "CLAUDE_CODE_MAX_RETRIES": "4",  # ten take three minutes, and the fleet backs off anyway
    "BASH_MAX_TIMEOUT_MS": "3600000",
}
# With a background command alive, a result is not its last word.
_FOREGROUND = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}

# Its sandbox mounts over these names in the tree, which breaks `git add -A`.
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".claude/", ".gitconfig", ".gitmodules", ".idea", ".mcp.json"),
    *(".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
)
_EVERY_TOOL = "Bash,Read,Edit,Write,NotebookEdit,WebFetch,WebSearch"
_OTHER_KEYS = ("ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Claude(StreamAdapter):
    title = "Claude Code"
    source = "claude stream-json"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._reset_at: float | None = None
        self._error_kind = ""

    def invocation(self) -> Invocation:
        run, program = self.run, self.program()
        sandboxed = run.confined.by == "itself"
        settings = {
            "disableAllHooks": False,  # or the repository's settings could turn ours off
            "hooks": {"PreToolUse": [hook_entry(shlex.join([self.program("radar"), "hook"]))]},
            "sandbox": self._sandbox() if sandboxed else {"enabled": False},
        }
        argv = [
            *(program, "-p", "--output-format=stream-json", "--verbose"),
            *("--include-partial-messages", "--strict-mcp-config"),
            "--permission-mode=acceptEdits",  # bypassPermissions is refused as root
            f"--allowedTools={_EVERY_TOOL if run.agent['yolo'] else 'Bash'}",
            f"--settings={json.dumps(settings)}",
            *self.option("--model", run.agent["model"]),
            *self.option("--resume", self.resume),
            *self.option("--max-budget-usd", run.agent["budget_usd"]),
        ]
        return Invocation(
            argv,
            {**_DEFAULTS, **run.env, **_FOREGROUND, **self._key()},
            run.brief.encode(),
            exclude=tuple(f"/{name}" for name in _PLACEHOLDERS if sandboxed),
            stop_signal=signal.SIGINT,  # after any other it does not report its cost
        )

    def _key(self) -> dict[str, str]:
        """The paid key under the name that Claude Code reads, or it would use its login."""
        name, key = self.run.agent["key_env"], self.paid_key()
        return {"ANTHROPIC_API_KEY": key} if key and name not in _OTHER_KEYS else {}

    def _sandbox(self) -> dict[str, Any]:
        writable = writable_folders(self.run.env, self.run.scratch, self.run.git_dir)
        return {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {"allowWrite": [f"/{folder}" for folder in writable]},
            "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
        }

    def handle(self, event: Event) -> Iterator[Step]:
        match event["type"], event.get("subtype"):
            case "system", "init":
                about = f"{event.get('claude_code_version', '')} ({event['model']})"
                yield from self.begin(event["session_id"], about.strip())
            case "system", "api_retry":
                status = event.get("error_status")
                yield self.provider_failed(status, f"Retrying: {event['error']} (status {status})")
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                rejected = limit["status"] == "rejected"
                self._reset_at = amount(limit, "resetsAt") if rejected else None
            case "stream_event", _:
                self._partial(event["event"])
            case "assistant", _:
                yield from self._assistant(event)
            case "user", _ if isinstance(content := event["message"]["content"], list):
                for part in content:
                    if part["type"] == "tool_result":
                        call, failed = part["tool_use_id"], part.get("is_error")
                        yield self.tool_ended(call, part.get("content"), failed)
            case "result", _:
                yield from self._result(event)

    def _partial(self, part: Event) -> None:
        if part["type"] == "message_start":
            self.count(amount(part["message"]["usage"], *_INPUT), 0)
        elif part["type"] == "message_delta":
            self.count(0, amount(part["usage"], "output_tokens"))
        elif part["type"] == "content_block_delta":
            self.moved()

    def _assistant(self, event: Event) -> Iterator[Step]:
        if event.get("error"):  # an API error in the model's voice; the result repeats it
            self._error_kind = self.clean(event["error"])
            return
        self._error_kind = ""
        self.replied()
        for part in event["message"]["content"]:
            if part["type"] == "tool_use":
                yield self.tool_started(part["id"], part["name"], part["input"])
            elif part["type"] == "text" and not event.get("parent_tool_use_id"):
                yield self.said(part["text"])

    def _result(self, event: Event) -> Iterator[Step]:
        if event.get("total_cost_usd") is not None:
            cost = self.sessions.share("cost", amount(event, "total_cost_usd"))
            self.usage["cost_usd"] = round(cost, 6)
        if not event["is_error"]:
            self.said(event.get("result"))
            self.end(Conclusion("finished"))
        elif event["subtype"] == "error_max_budget_usd":
            self.end(Conclusion("fault", "Claude Code reached its budget.", "budget"))
        elif self._error_kind or event.get("terminal_reason") == "api_error":
            text = f"{event.get('result')} ({event.get('api_error') or self._error_kind})"
            yield self.provider_failed(event.get("api_error_status"), text, self._reset_at)
            self.end(self.ending)
        elif self.started:
            why = self.clean(event.get("terminal_reason") or event["subtype"])
            self.end(Conclusion("crashed", f"Claude Code ended early: {why}."))
