"""`radar task import`: opening a task for each item of a feature list."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from radar_fleet.cli.common import Json, ProjectName, or_stdin, print_json, say, warn, with_session

if TYPE_CHECKING:
    from radar_fleet.operations.lists.importing import Imported
    from radar_fleet.session import Session

_SHOWN = 30


@with_session
async def import_tasks(
    session: "Session",
    file: Annotated[Path, typer.Argument(help="A feature_list.json, a prd.json or a TOML list.")],
    project: ProjectName = None,
    accept: Annotated[
        str | None, typer.Option(metavar="CMD", help="The command for items that have none.")
    ] = None,
    parallel: Annotated[
        bool, typer.Option("--parallel", help="Items need not wait for those above them.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show it, but open nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Open a task for each item of a list, or for none. Importing again updates them.

    Example:
      radar task import prd.json --accept "npm test"
    """
    from radar_fleet.operations.lists.importing import import_list

    (accept,) = or_stdin(accept)
    imported = await import_list(session, file, project, accept, parallel, dry_run=dry_run)
    _show(imported, quiet=as_json)
    if as_json:
        print_json(imported.as_json())
    elif not dry_run and imported.verified < len(imported.items):
        say("Next: radar run")


async def import_file(
    session: "Session",
    path: Path,
    project: str | None = None,
    accept: str | None = None,
    parallel: bool = False,
    quiet: bool = False,
) -> list[int]:
    """Import a list before a run, and return the ids of all its tasks."""
    from radar_fleet.operations.lists.importing import import_list

    (accept,) = or_stdin(accept)
    imported = await import_list(session, path, project, accept, parallel)
    _show(imported, quiet)
    return [item.task for item in imported.items if item.task]


async def print_progress(session: "Session", ids: list[int], quiet: bool = False) -> bool:
    """Say how many of a list's tasks are green, and return whether all are."""
    from radar_fleet.operations.by_hand import look_up

    verified = sum(bool(task.landed) for task in await look_up(session, ids))
    if not quiet:
        say(f"{verified} of {len(ids)} items verified.")
    return verified == len(ids)


def _show(imported: "Imported", quiet: bool) -> None:
    from radar_fleet.model import task_name
    from radar_fleet.views.text import line

    for warning in imported.warnings:
        warn(f"Warning: {warning}")
    if quiet:
        return
    changed = [item for item in imported.items if item.action != "unchanged"]
    shown = changed if imported.dry_run else changed[:_SHOWN]
    lines = []
    for item in shown:
        name = task_name(item.task) if item.task else "new"
        claim = " (says it is done: to be verified)" if item.claimed else ""
        title = line(item.goal.partition("\n")[0], 70)
        after = f" (after {line(', '.join(item.after), 40)})" if item.after else ""
        lines.append(f"{name:<5} {item.action:<7} {title}{after}{claim}")
        if imported.dry_run:
            lines.append(f"      accept: {line(item.accept, 200)}")
    if len(changed) > len(shown):
        lines.append(f"… and {len(changed) - len(shown)} more")
    counts = Counter(item.action for item in imported.items)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items())
    if imported.dry_run:
        lines.append(f"A dry run, so nothing was changed. It would be: {summary}.")
    else:
        lines.append(f"{summary}; {imported.verified} of {len(imported.items)} items verified.")
    say("\n".join(lines))
