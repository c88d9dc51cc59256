"""How each agent is told to run a command before its shell tool, for the force-push guard."""

import hashlib
import json
from typing import Any

_TIMEOUT = 60  # a hook that times out lets the tool run, so allow for a loaded host

_OMP_EXTENSION = """\
import { spawnSync } from "node:child_process";

export default function (omp) {
  omp.on("tool_call", (call) => {
    const input = JSON.stringify({ tool_input: call.input });
    if (!input.includes("push")) return;
    const reply = spawnSync("sh", ["-c", %s], { input, encoding: "utf8" }).stdout.trim();
    if (reply) return { block: true, reason: JSON.parse(reply).reason };
  });
}
"""


def hook_entry(command: str, matcher: str | None = "Bash") -> dict[str, Any]:
    """An entry of a list such as `hooks.PreToolUse`, for Claude Code and for Codex."""
    hook = {"type": "command", "command": command, "timeout": _TIMEOUT}
    return {"hooks": [hook]} if matcher is None else {"matcher": matcher, "hooks": [hook]}


def codex_trusted_hash(
    command: str, event: str = "pre_tool_use", matcher: str | None = "Bash"
) -> str:
    """Codex silently skips that entry unless `hooks.state` holds this for it."""
    entry = {"event_name": event, **hook_entry(command, matcher)}
    entry["hooks"][0]["async"] = False
    text = json.dumps(entry, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def omp_extension(command: str) -> str:
    """The source of an OMP extension (a `.ts` file)."""
    return _OMP_EXTENSION % json.dumps(command)
