"""Where each built-in agent keeps its login, and which of the things beside it must not change."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_XDG = ("XDG_DATA_HOME", "XDG_STATE_HOME")


class StateFolder(NamedTuple):
    """Names are separated by spaces, and those of folders end in a slash."""

    path: Path
    settings: str = ""  # what the user's later sessions would run or obey
    private: str = ""  # folders of the user's own sessions, for which the agent gets empty ones
    conversations: str = ""  # a folder for which it gets one that lasts as long as the task
    rivals: str = ""  # settings that displace others by merely being there, even empty


class LoginFile(NamedTuple):
    """A JSON file that holds part of a login among settings, and so cannot be shared whole."""

    path: Path
    keys: tuple[str, ...]  # those that the agent may change
    withheld: tuple[str, ...]  # those that it does not see


def state_folders(agent: str, env: Mapping[str, str]) -> list[StateFolder]:
    def folder(variable: str, default: str) -> Path:
        return Path(env["HOME"], env.get(variable) or default)

    if agent == "claude":
        settings = (
            "settings.json settings.local.json remote-settings.json CLAUDE.md agents/ commands/"
            " hooks/ local/ output-styles/ plugins/ rules/ skills/ workflows/"
        )
        private = (
            "agent-memory/ backups/ chrome/ daemon/ file-history/ ide/ jobs/ session-env/"
            " sessions/ shell-snapshots/"
        )
        path = folder("CLAUDE_CONFIG_DIR", ".claude")
        return [StateFolder(path, settings, private, "projects/", rivals=".config.json")]
    if agent == "codex":
        settings = (
            "config.toml hooks.json .env AGENTS.md AGENTS.override.md agents/ bin/ packages/"
            " plugins/ prompts/ rules/ skills/"
        )
        private = "app-server-control/ app-server-daemon/ memories/ shell_snapshots/ tmp/ .tmp/"
        return [StateFolder(folder("CODEX_HOME", ".codex"), settings, private)]
    if agent == "omp":
        shared = ".env plugins/ python-env/ puppeteer/", "natives/ remote/ run/ ssh-control/ wt/"
        settings = (
            "config.yml models.yml settings.json mcp.json .mcp.json lsp.json .env AGENTS.md"
            " APPEND_SYSTEM.md RULES.md SYSTEM.md agents/ commands/ extensions/ hooks/"
            " instructions/ modules/ prompts/ rules/ skills/ tools/"
        )
        own = folder("PI_CODING_AGENT_DIR", ".omp/agent")
        # `omp config migrate` moves its login and its plugins to these.
        moved = [Path(env[name], "omp") for name in _XDG if env.get(name)]
        return [
            StateFolder(folder("PI_CONFIG_DIR", ".omp"), *shared),
            StateFolder(own, settings, "memories/", rivals="config.yaml models.yaml models.json"),
            *(StateFolder(path, *shared) for path in moved if path.is_dir()),
        ]
    if agent == "hermes":
        settings = (
            "config.yaml .env SOUL.md active_profile bin/ hermes-agent/ hooks/ mcp-installs/ node/"
            " node_modules/ plugins/ profiles/ scripts/ skills/"
        )
        return [StateFolder(folder("HERMES_HOME", ".hermes"), settings, "cron/ memories/")]
    return []


def login_file(agent: str, env: Mapping[str, str]) -> LoginFile | None:
    if agent != "claude":
        return None
    path = Path(env["HOME"], env.get("CLAUDE_CONFIG_DIR", ""), ".claude.json")
    return LoginFile(path, ("oauthAccount", "primaryApiKey", "userID"), ("mcpServers", "projects"))
