"""What an agent finds in its environment: its login, and no key that bills by use."""

import re
from collections.abc import Mapping

from radar_fleet.environment import allowed
from radar_fleet.protocol import AgentSpec
from radar_fleet.system.git import without_git_variables

_PROVIDERS = (
    "AI_GATEWAY|ANTHROPIC|AZURE_OPENAI|CEREBRAS|CODEX|DASHSCOPE|DEEPSEEK|FIREWORKS|GEMINI|GLM"
    "|GOOGLE|GROQ|KIMI|MINIMAX|MISTRAL|MOONSHOT|NOUS|NVIDIA|OPENAI|OPENCODE|OPENROUTER|TOGETHER"
    "|XAI|ZAI"
)
_PAID = re.compile(
    rf"({_PROVIDERS})_(\w+_)?API_KEY|ANTHROPIC_AUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK"
    r"|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)"
)

# A shell holds keys to anything, and OMP and Hermes know dozens of providers by such names.
_CREDENTIAL = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.I)
_LOGINS = ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "OPENAI_CODEX_OAUTH_TOKEN")

# With SSH_CLIENT, `bash -c` reads ~/.bashrc, whose PATH would hide the tree's own programs.
# The last three tell an agent that it runs inside another, as when a manager starts the fleet.
_DROPPED = (
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "GIT_SSH", "GIT_SSH_COMMAND"),
    *("SSH_CLIENT", "SSH2_CLIENT"),
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CODEX_THREAD_ID"),
)

# What an agent needs in radar's sandbox beyond a check's variables: its own settings, where it
# keeps them, and a proxy's login, without which it could not reach its provider.
_FOR_AGENTS = re.compile(
    rf"({_PROVIDERS}|CLAUDE|HERMES|OMP|PI|OLLAMA|OTEL|RADAR|HARNESS|SLURM|DISABLE|BASH_\w+_TIMEOUT)_\w+"
    r"|API_TIMEOUT_MS|MAX_THINKING_TOKENS|DO_NOT_TRACK|AWS_(DEFAULT_)?REGION|SHELL|TERM"
    r"|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|(?i:(https?|all)_proxy)"
)


def is_paid_key(name: str) -> bool:
    """Whether this variable makes an agent pay a provider by use."""
    return _PAID.fullmatch(name) is not None


def sandboxed_environment(spec: AgentSpec, env: Mapping[str, str]) -> dict[str, str]:
    """The part of the host's `env` that enters radar's sandbox."""
    own = {k: v for k, v in env.items() if k == spec["key_env"] or _FOR_AGENTS.fullmatch(k)}
    return allowed.variables(env) | own


def agent_environment(
    spec: AgentSpec, env: Mapping[str, str], project: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The host's `env` without its credentials, then the project's variables and the agent's."""
    inherited = {
        name: value
        for name, value in without_git_variables(env).items()
        if name not in _DROPPED
        and (name in (spec["key_env"], *_LOGINS) or not _CREDENTIAL.search(name))
    }
    merged = {**inherited, **(project or {}), **spec["env"]}
    # A plain command can have no budget, so its own `env` is the one way to give it a key.
    may_pay = spec["key_env"] is not None or spec["command"] is not None
    chosen = {spec["key_env"], *(spec["env"] if may_pay else ())}
    return {k: v for k, v in merged.items() if k in chosen or not is_paid_key(k)}
