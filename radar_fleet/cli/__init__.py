"""The `radar` command: parse, call, render."""

import gc


def main() -> None:
    # Imports make many objects and no garbage. Looking for some, then and at exit, would take a
    # fifth of a short command's time.
    gc.set_threshold(100_000)
    from radar_fleet.cli.app import run_app

    try:
        run_app()
    finally:
        gc.freeze()
