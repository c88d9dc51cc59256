"""`radar help`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from radar_fleet.cli.app import COMMANDS, build_app
from radar_fleet.errors import UsageError


def show_help(
    command: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every command, in full.")] = False,
) -> None:
    """Show the help of one command, or of all.

    Example:
      radar help task new
    """
    if everything:
        print("\n\n\n".join(text for _, text in all_help()))
    else:
        print(_help_of(command or []))


def all_help() -> Iterator[tuple[str, str]]:
    return ((name, _help_of(name.split())) for name in COMMANDS)


def _help_of(words: list[str]) -> str:
    command = build_app()
    settings = {"terminal_width": 96, **command.context_settings}
    context: Any = command.context_class(command, info_name="radar", **settings)
    for word in words:
        if not hasattr(command, "commands") or not (command := command.get_command(context, word)):
            raise UsageError(f"There is no command {' '.join(words)}.", "`radar help` lists them.")
        context = command.context_class(command, info_name=word, parent=context)
    return str(command.get_help(context))
