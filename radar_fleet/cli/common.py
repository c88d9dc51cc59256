"""What every command shares: its usual parameters and its way of printing."""

import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any

from typer import Argument, Option

from radar_fleet.errors import UsageError
from radar_fleet.system.terminal import plain

NEEDS_YOU = 3  # the exit code when work waits for the user
_STDIN_LIMIT = 1_000_000  # bytes: room for the longest goal in any script


def _task_ids(incomplete: str) -> list[tuple[str, str]]:
    from radar_fleet.cli.completion import task_ids  # it would slow `radar --version` down

    return task_ids(incomplete)


Json = Annotated[bool, Option("--json", help="Print JSON.")]
TaskId = Annotated[
    str, Argument(metavar="T", help="A task's id, such as T12.", autocompletion=_task_ids)
]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")]
AttemptName = Annotated[str | None, Option(metavar="N", help="One attempt, such as 2 or T12.2.")]
All = Annotated[bool, Option("--all", help="Leave nothing out.")]
ProjectName = Annotated[
    str | None, Option(metavar="P", help="By default, the repository that you are in.")
]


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
    print(plain(text))


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


def warn_of(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"Warning: {warning}")


def emit(data: Any, as_json: bool, text: str) -> None:
    if as_json:
        print_json(data)
    else:
        say(text)
