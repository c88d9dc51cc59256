"""Codex CLI, through `codex exec --json`."""

import json
import shlex
from collections.abc import Iterator

from radar_fleet.agents.confinement import writable_folders
from radar_fleet.agents.contract import Conclusion, Invocation
from radar_fleet.agents.hooks import codex_trusted_hash, hook_entry
from radar_fleet.agents.stream import Event, StreamAdapter, amount
from radar_fleet.protocol import Step

_HOOK_KEY = "/<session-flags>/config.toml:pre_tool_use:0:0"
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "web_search")


class Codex(StreamAdapter):
    title = "Codex"
    source = "codex exec --json"

    def invocation(self) -> Invocation:
        run, program = self.run, self.program()
        sandboxed = run.confined.by == "itself"
        hook = shlex.join([self.program("radar"), "hook"])
        settings = {
            "approval_policy": "never",
            "allow_login_shell": False,  # /etc/profile would take the worker's `radar` off PATH
            "features.unbounded_connection_retries": False,
            "hooks.PreToolUse": [hook_entry(hook)],
            "hooks.state": {_HOOK_KEY: {"trusted_hash": codex_trusted_hash(hook)}},
            **(self._permissions() if sandboxed else {"sandbox_mode": "danger-full-access"}),
        }
        argv = [
            *(program, "exec", "--json"),
            f"--cd={run.tree}",  # a resumed thread would go back to its first tree
            *self.option("--model", run.agent["model"]),
            *(f"--config={key}={_toml(value)}" for key, value in settings.items()),
            *(("resume", self.resume) if self.resume else ()),
            "-",
        ]
        return Invocation(argv, run.env, run.brief.encode())

    def _permissions(self) -> dict[str, object]:
        git = self.run.git_dir.resolve()
        paths = dict.fromkeys(writable_folders(self.run.env, self.run.scratch, git), "write")
        paths.update({str(git / name): "read" for name in ("config", "hooks")})
        profile = {"extends": ":workspace", "filesystem": paths, "network": {"enabled": True}}
        return {"default_permissions": "radar", "permissions.radar": profile}

    def handle(self, event: Event) -> Iterator[Step]:
        match event["type"]:
            case "thread.started":
                yield from self.begin(event["thread_id"])
            case "item.started" | "item.completed":
                yield from self._item(event["item"], done=event["type"] == "item.completed")
            case "error":  # it may yet recover
                yield self.provider_failed(None, event["message"])
            case "turn.failed":
                self.provider_failed(None, event["error"]["message"])
                self.end(self.ending)
            case "turn.completed":
                self.end(Conclusion("finished"))
                read, written = (
                    self.sessions.share(name, amount(event["usage"], name))
                    for name in ("input_tokens", "output_tokens")
                )
                self.count(read, written)

    def _item(self, item: Event, done: bool) -> Iterator[Step]:
        if item["type"] == "error":  # a warning
            yield self.step("info", item["message"])
            return
        self.replied()
        if item["type"] == "agent_message":
            yield self.said(item["text"])
        elif item["type"] in _TOOLS and done:
            failed = item.get("status") == "failed"
            yield self.tool_ended(item["id"], item.get("aggregated_output"), failed)
        elif item["type"] in _TOOLS:
            paths = " ".join(change["path"] for change in item.get("changes", ()))
            name = "shell" if "command" in item else item.get("tool") or item["type"]
            yield self.tool_started(item["id"], name, {"path": paths} if paths else item)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
