"""The `radar` command: parse, call, render."""


def main() -> None:
    from radar_fleet.cli.app import run_app

    run_app()
