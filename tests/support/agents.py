"""The four real agent CLIs, installed on demand: `python -m tests.support.agents`."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "agents"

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


if __name__ == "__main__":
    for agent in sys.argv[1:] or VERSIONS:
        print(agent, VERSIONS[agent], install(agent), flush=True)
