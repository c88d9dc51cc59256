"""`radar ui`."""

import sys

from radar_fleet.errors import UsageError


def ui() -> None:
    """Watch and steer the fleet in this terminal. The last line lists the keys.

    Example:
      radar ui
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("`radar ui` needs a terminal.", "In a script, use `radar status --json`.")

    import asyncio

    from radar_fleet.tui.dashboard import run

    sys.exit(asyncio.run(run()))
