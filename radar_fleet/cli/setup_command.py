"""`radar setup`: making the user's own agent the manager."""

import sys
from typing import Annotated

import typer

from radar_fleet.cli.common import Json, print_json, say, warn
from radar_fleet.config import radar_home
from radar_fleet.errors import RadarError, UsageError


def setup(
    agent: Annotated[str, typer.Argument(help="claude, codex, omp or hermes.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take it all out again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    as_json: Json = False,
) -> None:
    """Give your agent radar's tools, a skill, the memory hook and the force-push guard.

    Example:
      radar setup claude
    """
    from radar_fleet.config.reading import suggestion
    from radar_fleet.mcp.setup import ManagerSetup
    from radar_fleet.model import BUILT_IN_AGENTS

    if (agent := agent.lower()) not in BUILT_IN_AGENTS:
        raise UsageError(f"There is no set-up for {agent}.", suggestion(agent, BUILT_IN_AGENTS))
    job = ManagerSetup(agent, radar_home(), undo=undo)
    changes = job.plan()
    applies = bool(changes) and not dry_run
    if changes and (not as_json or (applies and not yes)):
        shown = "\n\n".join("\n  ".join([str(change.path), *change.lines]) for change in changes)
        (warn if as_json else say)(shown + "\n")
    if applies:
        if not yes:
            _confirm()
        job.apply()
    if as_json:
        files = [{"path": str(change.path), "changes": change.lines} for change in changes]
        print_json({"agent": agent, "applied": applies, "files": files})
    elif not changes:
        say(f"Nothing to change: {agent} is {'not' if undo else 'already'} set up.")
    elif dry_run:
        say("A dry run, so nothing was changed.")
    elif undo:
        say(f"Removed radar from {agent}.")
    else:
        say(f"Done. Restart {agent} to use it. To take it out: radar setup {agent} --undo")


def _confirm() -> None:
    sys.stdout.flush()
    print("Make these changes? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RadarError("Nothing was changed.", "Answer y, or pass --yes.")
