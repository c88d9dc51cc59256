"""`radar ui`, `web`, `mcp` and `setup`. Each loads its own face, as any of them is slow to load."""

import asyncio
import sys
from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import Json, emit, print_json, say, warn
from radar_fleet.config import radar_home
from radar_fleet.config.reading import suggestion
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.model import BUILT_IN_AGENTS


def ui() -> None:
    """Watch and steer the fleet in this terminal. The last line lists the keys.

    Example:
      radar ui
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("`radar ui` needs a terminal.", "In a script, use `radar status --json`.")

    from radar_fleet.tui.dashboard import run

    sys.exit(asyncio.run(run()))


def web(
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="By default, any free port.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Serve the dashboard to this machine's browser, until Ctrl+C.

    The address that it prints holds a token. Whoever has it can open tasks as you.

    Example:
      radar web --port 7420
    """
    from radar_fleet.web.serving import serve

    def announce(url: str) -> None:
        emit({"url": url}, as_json, f"The dashboard is at {url}\nCtrl+C closes it.")
        sys.stdout.flush()

    asyncio.run(serve(port, announce))


def mcp() -> None:
    """Serve the manager's tools over MCP on stdin and stdout. `radar setup` registers it.

    Example:
      claude mcp add radar -- radar mcp
    """
    from radar_fleet.mcp.server import build_server

    build_server().run("stdio")


def setup(
    agent: Annotated[str, Argument(help="claude, codex, omp or hermes.")],
    undo: Annotated[bool, Option("--undo", help="Take it all out again.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the change.")] = False,
    as_json: Json = False,
) -> None:
    """Give your agent radar's tools, a skill, the memory hook and the force-push guard.

    Example:
      radar setup claude
    """
    from radar_fleet.mcp.setup import ManagerSetup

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
