"""The four real agent CLIs, installed on demand: `python -m tests.support.agents`."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.namespace import is_isolated
from tests.support.repos import write

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "agents"

LOGIN = "dummy-login-token"

VERSIONS = {"claude": "2.1.358", "codex": "0.177.4", "omp": "18.2.3", "hermes": "0.19.0"}
_NPM = {
    "claude": {"@anthropic-ai/claude-code": VERSIONS["claude"]},
    "codex": {"@openai/codex": VERSIONS["codex"]},
    "omp": {"@oh-my-pi/pi-coding-agent": VERSIONS["omp"], "bun": "1.5.0"},
}
# npm runs no install script here, except those that put these packages' own binaries in place.
_SCRIPTS = {"claude": "@anthropic-ai/claude-code/install.cjs", "omp": "bun/install.js"}


def install(name):
    """The folder that holds the program `name`, which is installed first if need be."""
    folder = CACHE / f"{name}-{VERSIONS[name]}"
    if not (folder / "installed").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "installed").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                _from_npm(name, folder) if name in _NPM else _from_pypi(folder)
                (folder / "installed").touch()
    return folder / "node_modules" / ".bin" if name in _NPM else folder / "bin"


def _from_npm(name, folder):
    (folder / "package.json").write_text(json.dumps({"dependencies": _NPM[name]}))
    _run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
    if name in _SCRIPTS:
        script = folder / "node_modules" / _SCRIPTS[name]
        _run("node", script, cwd=script.parent)


def _from_pypi(folder):
    # The system's Python serves every user of a shared cache; one under a home folder does not.
    python = shutil.which("python3", path=os.defpath) or sys.executable
    fits = "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))"
    if subprocess.run([python, "-c", fits]).returncode:
        python = sys.executable
    uv, venv = (sys.executable, "-m", "uv"), folder / "venv"
    _run(*uv, "venv", "--python", python, venv, cwd=folder)
    package = f"hermes-agent[mcp]=={VERSIONS['hermes']}"
    options = ("--python", venv / "bin" / "python", "--compile-bytecode", "--link-mode=copy")
    _run(*uv, "pip", "install", *options, package, cwd=folder)
    (folder / "bin").mkdir()
    (folder / "bin" / "hermes").symlink_to(venv / "bin" / "hermes")


def _run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, umask=0o022)
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout}{done.stderr}"


def log_in(name, home, model):
    """Set `home` up so that the agent is logged in to the scripted model, and to nothing else."""
    assert is_isolated(), "Mark the test with @pytest.mark.isolated to run a real agent."
    write(home, _SETTINGS[name](model.url))


def agent_path(*names):
    """A PATH with these agents, the node that Codex starts with, and the system's programs."""
    node = [Path(shutil.which("node")).parent] if "codex" in names else []
    return os.pathsep.join(map(str, [*map(install, names), *node, "/usr/bin", "/bin"]))


def _claude(url):
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER")
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": "1", **dict.fromkeys(quiet, "1")}
    login = {"accessToken": LOGIN, "scopes": ["user:inference"], "subscriptionType": "max"}
    return {
        ".claude/settings.json": json.dumps({"env": env}),
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": login}),
    }


def _codex(url):
    config = f"""\
model_provider = "scripted"
chatgpt_base_url = "{url}"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
plugins = false
apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
experimental_bearer_token = "{LOGIN}"
request_max_retries = 0
stream_max_retries = 1
"""
    return {".codex/config.toml": config}


def _omp(url):
    cost = {"input": 10, "output": 50, "cacheRead": 0, "cacheWrite": 0}
    sizes = {"contextWindow": 200_000, "maxTokens": 8000}
    models = [{"id": "first", "cost": cost, **sizes}, {"id": "second", **sizes}]
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": LOGIN}
    config = {
        "modelRoles": {"default": "scripted/first"},
        "startup": {"checkUpdate": False},
        "marketplace": {"autoUpdate": "off"},
        "disabledProviders": ["ollama", "llama.cpp", "lm-studio"],
    }
    providers = {"providers": {"scripted": {**provider, "models": models}}}
    return {
        ".omp/agent/models.yml": json.dumps(providers),
        ".omp/agent/config.yml": json.dumps(config),
    }


def _hermes(url):
    model = {"provider": "custom", "default": "first", "base_url": f"{url}/v1", "api_key": LOGIN}
    config = {
        "model": {**model, "context_length": 200_000},
        "agent": {"api_max_retries": 1},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        **{part: {"enabled": False} for part in ("model_catalog", "lsp", "curator")},
    }
    return {".hermes/config.yaml": json.dumps(config)}


_SETTINGS = {"claude": _claude, "codex": _codex, "omp": _omp, "hermes": _hermes}


if __name__ == "__main__":
    for agent in sys.argv[1:] or VERSIONS:
        print(agent, VERSIONS[agent], install(agent), flush=True)
