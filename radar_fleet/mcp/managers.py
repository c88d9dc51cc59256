"""What each agent needs in its own settings to act as the manager."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from radar_fleet.agents.hooks import codex_trusted_hash, hook_entry, omp_extension
from radar_fleet.mcp.settings_files import HOOK_MODULE, Setting, is_our_hook

Files = dict[Path, str | list[Setting]]  # a whole file of ours, or settings in one of the user's
Reader = Callable[[Path], Any]

# Without -P, a module in the folder where the agent works could stand in for one of ours.
PYTHON = (sys.executable, "-P", "-m")

_CODEX_GRACE_MS = 20_000

_OMP_MEMORY = """\
import { spawnSync } from "node:child_process";

export default function (omp) {
  omp.on("before_agent_start", (event) => {
    const input = JSON.stringify({ prompt: event.prompt });
    const reply = spawnSync("sh", ["-c", %s], { input, encoding: "utf8" }).stdout.trim();
    if (!reply) return;
    return { message: { customType: "radar", content: JSON.parse(reply).context, display: false } };
  });
}
"""


class Manager:
    """Each method is named for an agent. `read` gives the settings that a file holds now."""

    def __init__(self, home: Path, read: Reader) -> None:
        self._read = read
        self._guard = shlex.join([*PYTHON, HOOK_MODULE, "guard"])
        self._memory = shlex.join([*PYTHON, HOOK_MODULE, "memory", str(home)])
        self._server = {
            "command": PYTHON[0],
            "args": [*PYTHON[1:], "radar_fleet", "mcp"],
            "env": {"RADAR_HOME": str(home)},
        }

    def claude(self) -> Files:
        folder = _folder("CLAUDE_CONFIG_DIR", ".claude")
        state = _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        allowed = Setting(("permissions", "allow"), ["mcp__radar"])
        return {
            state: [Setting(("mcpServers", "radar"), {"type": "stdio", **self._server})],
            folder / "settings.json": [allowed, *self._hooks()],
            **_skill(folder),
        }

    def codex(self) -> Files:
        folder = _folder("CODEX_HOME", ".codex").resolve()
        server = {
            **self._server,
            # Codex clears a server's environment, and these tell a worker from the manager.
            "env_vars": ["RADAR_TASK", "RADAR_SCRATCH"],
            "default_tools_approval_mode": "approve",
            "startup_timeout_sec": 60,
            "tool_timeout_sec": 3600,  # `verify` takes as long as the task's command
        }
        # Codex gives servers a second to start, and then takes its first turn without their tools.
        # `required` would wait too, but would keep Codex from starting if radar were ever gone.
        grace = Setting(("mcp_optional_startup_grace_ms",), _CODEX_GRACE_MS)
        chosen = _at(self._read(folder / "config.toml"), dict).get(*grace.keys, grace.value)
        return {
            folder / "config.toml": [
                *[grace] * (chosen == grace.value),
                Setting(("mcp_servers", "radar"), server),
                *self._codex_trust(folder, "PreToolUse", "pre_tool_use", self._guard, "Bash"),
                *self._codex_trust(folder, "UserPromptSubmit", "user_prompt_submit", self._memory),
            ],
            folder / "hooks.json": self._hooks(),
            **_skill(folder),
        }

    def omp(self) -> Files:
        folder = _folder("PI_CODING_AGENT_DIR", ".omp/agent")
        server = {**self._server, "timeout": 3_600_000}
        return {
            folder / "mcp.json": [Setting(("mcpServers", "radar"), server)],
            folder / "extensions/radar-guard.ts": omp_extension(self._guard),
            folder / "extensions/radar-memory.ts": _OMP_MEMORY % json.dumps(self._memory),
            **_skill(folder),
        }

    def hermes(self) -> Files:
        folder = _folder("HERMES_HOME", ".hermes")
        hooks = {"pre_tool_call": self._guard, "pre_llm_call": self._memory}
        approvals = [{"event": event, "command": command} for event, command in hooks.items()]
        return {
            folder / "config.yaml": [
                Setting(("mcp_servers", "radar"), {**self._server, "timeout": 3600}),
                *(Setting(("hooks", event), [{"command": run}]) for event, run in hooks.items()),
            ],
            folder / "shell-hooks-allowlist.json": [Setting(("approvals",), approvals)],
            **_skill(folder),
        }

    def _hooks(self) -> list[Setting]:
        return [
            Setting(("hooks", "PreToolUse"), [hook_entry(self._guard)]),
            Setting(("hooks", "UserPromptSubmit"), [hook_entry(self._memory, None)]),
        ]

    def _codex_trust(
        self, folder: Path, event: str, label: str, command: str, matcher: str | None = None
    ) -> list[Setting]:
        """Codex skips a hook unless its hash is on record under its position in the file."""
        groups = _at(self._read(folder / "hooks.json"), list, "hooks", event)
        ours = next((at for at, group in enumerate(groups) if is_our_hook(group)), len(groups))
        prefix = f"{folder / 'hooks.json'}:{label}:"
        trust = {"trusted_hash": codex_trusted_hash(command, label, matcher)}
        settings = [Setting(("hooks", "state", f"{prefix}{ours}:0"), trust)]
        # When ours goes, the user's later hooks move up, and their records must follow them.
        states = _at(self._read(folder / "config.toml"), dict, "hooks", "state")
        for at in range(ours + 1, len(groups)):
            for key in [key for key in states if key.startswith(f"{prefix}{at}:")]:
                moved = f"{prefix}{at - 1}:{key.rpartition(':')[2]}"
                settings.append(Setting(("hooks", "state", key), None, is_ours=False))
                settings.append(Setting(("hooks", "state", moved), dict(states[key]), False))
        return settings


def _at(data: Any, kind: type, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, kind) else kind()


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser().absolute()


def _skill(folder: Path) -> Files:
    return {folder / "skills/radar/SKILL.md": Path(__file__).with_name("skill.md").read_text()}
