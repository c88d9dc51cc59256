"""`radar web`."""

from typing import Annotated

import typer

from radar_fleet.cli.common import Json, emit


def web(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default, any free port.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Serve the dashboard to this machine's browser, until Ctrl+C.

    The address that it prints holds a token. Whoever has it can open tasks as you.

    Example:
      radar web --port 7420
    """
    import asyncio
    import sys

    from radar_fleet.web.serving import serve

    def announce(url: str) -> None:
        emit({"url": url}, as_json, f"The dashboard is at {url}\nCtrl+C closes it.")
        sys.stdout.flush()

    asyncio.run(serve(port, announce))
