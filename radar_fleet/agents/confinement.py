"""Choosing how an agent is confined, and saying so."""

import subprocess
from pathlib import Path

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.agents.contract import Run
from radar_fleet.agents.exit_words import shorten

# Tests fetch packages, and these tools fail if they cannot write their caches.
_CACHES = (
    *(".cache", ".npm", ".bun/install/cache", ".local/share/pnpm/store", ".yarn/berry"),
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches"),
)
_PROBE_TIMEOUT = 60


def own_sandbox(run: Run) -> tuple[bool, str]:
    """Whether to turn the agent's own sandbox on, and the words for what confines it."""
    traits = TRAITS[run.agent["name"]]
    if run.confined:
        return False, "It runs in radar's sandbox."
    if traits.sandbox_check is None:
        return False, "It has no sandbox, so its commands run unconfined."
    if run.agent["yolo"]:
        return False, "Its commands run unconfined, as `yolo` asks."
    works, said = ask(run, ["sh", "-c", traits.sandbox_check])
    if works:
        return True, "Its commands run in its own sandbox."
    why = f"its sandbox does not work here ({shorten(' '.join(said.split()), 200)})"
    return False, f"Its commands run unconfined: {why}. {traits.sandbox_fix}"


def ask(run: Run, argv: list[str]) -> tuple[bool, str]:
    """Run a short command as the agent would: whether it succeeded, and what it printed."""
    try:
        done = subprocess.run(
            argv,
            cwd=run.scratch,
            env=run.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def writable_folders(run: Run) -> list[str]:
    """What commands must write besides the tree: to commit, to use `radar`, to fetch packages."""
    home = Path(run.env["HOME"])
    for always in _CACHES[:2]:
        (home / always).mkdir(exist_ok=True)
    caches = [home / name for name in _CACHES if (home / name).is_dir()]
    own = (run.git_dir, run.scratch, Path(run.env.get("TMPDIR", run.scratch)))
    return [str(folder.resolve()) for folder in (*own, *caches)]
