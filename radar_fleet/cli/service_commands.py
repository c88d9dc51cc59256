"""`radar service`: a coordinator that systemd keeps running."""

from typing import Annotated

from typer import Option

from radar_fleet.cli.common import Json, emit
from radar_fleet.config import load_config
from radar_fleet.operations import service


def install(
    nightly: Annotated[
        str | None, Option(metavar="HH:MM", help="Start a run at this time every day.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="HH:MM", help="End each nightly run at this time.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Install and start systemd user units: an always-on coordinator, or a nightly run.

    The service gets this terminal's PATH, SSH agent and RADAR_HOME. Run the command again
    to change them, or to switch from one way to the other.

    Example:
      radar service install --nightly 23:00 --until 07:00
    """
    done = service.install(load_config(), nightly, until)
    lines = [
        f"A run starts every day at {nightly}." if nightly else "The coordinator is running.",
        f"`systemctl --user status {done.unit}` shows it. The units are in {done.folder}.",
        *(f"Warning: {warning}" for warning in done.warnings),
    ]
    emit(done._asdict(), as_json, "\n".join(lines))


def remove(as_json: Json = False) -> None:
    """Stop and delete the systemd user units. Running attempts carry on for the next run.

    Example:
      radar service remove
    """
    removed = service.remove()
    text = f"Removed {', '.join(removed)}." if removed else "No service is installed."
    emit({"removed": removed}, as_json, text)
