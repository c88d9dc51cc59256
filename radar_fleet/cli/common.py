"""What every command shares: its session, its usual parameters and its way of printing."""

import functools
import inspect
import json
import sys
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import typer

from radar_fleet.errors import UsageError

NEEDS_YOU = 3  # the exit code when work waits for the user
_STDIN_LIMIT = 1_000_000  # bytes: room for the longest goal in any script


def _task_ids(incomplete: str) -> list[tuple[str, str]]:
    from radar_fleet.cli.completion import task_ids

    return task_ids(incomplete)


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskId = Annotated[
    str, typer.Argument(metavar="T", help="A task's id, such as T12.", autocompletion=_task_ids)
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")]
ProjectName = Annotated[
    str | None,
    typer.Option("--project", metavar="P", help="By default, the repository that you are in."),
]


def with_session(command: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    """Make a typer command of `async def f(session, ...)`, which may return its exit code."""

    async def in_session(arguments: dict[str, Any]) -> int | None:
        from radar_fleet.session import open_session

        async with open_session() as session:
            return await command(session, **arguments)

    @functools.wraps(command)
    def blocking(**arguments: Any) -> None:
        import asyncio

        if code := asyncio.run(in_session(arguments)):
            raise typer.Exit(code)

    signature = inspect.signature(command)
    _, *parameters = signature.parameters.values()
    blocking.__dict__["__signature__"] = signature.replace(parameters=parameters)
    blocking.__annotations__ = {p.name: p.annotation for p in parameters}
    del blocking.__dict__["__wrapped__"]
    return blocking


def or_stdin(*values: str | None) -> list[Any]:
    """The values, with standard input in the place of one that is `-`."""
    if "-" not in values:
        return list(values)
    if values.count("-") > 1:
        raise UsageError("Only one value can come from standard input.", "Write the others out.")
    data = sys.stdin.buffer.read(_STDIN_LIMIT + 1)
    if len(data) > _STDIN_LIMIT:
        cause = f"Standard input is over the limit of {_STDIN_LIMIT:,} bytes."
        raise UsageError(cause, "Commit it as a file, and refer to that.")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        raise UsageError("Standard input is not UTF-8 text.", "Convert it and try again.") from None
    return [text if value == "-" else value for value in values]


def print_json(data: Any) -> None:
    # Indenting a long array would take the slow encoder, and only programs read those.
    print(json.dumps(data, indent=None if isinstance(data, list) else 2))


def say(text: str) -> None:
    """Print text that may hold a user's or an agent's words."""
    from radar_fleet.views.text import plain

    print(plain(text))


def warn(text: str) -> None:
    from radar_fleet.views.text import plain

    print(plain(text), file=sys.stderr)


def emit(data: Any, as_json: bool, text: str) -> None:
    if as_json:
        print_json(data)
    else:
        say(text)
