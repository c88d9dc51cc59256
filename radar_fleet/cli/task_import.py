"""`radar task import`: opening a task for each item of a feature list."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from radar_fleet.cli.common import Json, ProjectName, or_stdin, print_json, say, warn_of
from radar_fleet.model import task_name
from radar_fleet.operations.lists.importing import Imported, import_list
from radar_fleet.session import Session
from radar_fleet.views.text import line

_SHOWN = 30


async def import_tasks(
    session: Session,
    file: Annotated[Path, Argument(help="A feature_list.json, a prd.json or a TOML list.")],
    project: ProjectName = None,
    accept: Annotated[
        str | None, Option(metavar="CMD", help="The command for items that have none.")
    ] = None,
    parallel: Annotated[
        bool, Option("--parallel", help="Items need not wait for those above them.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show it, but open nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Open a task for each item of a list, or for none. Importing again updates them.

    Example:
      radar task import prd.json --accept "npm test"
    """
    imported = await import_file(session, file, project, accept, parallel, as_json, dry_run)
    if as_json:
        print_json(imported.as_json())
    elif not dry_run and imported.verified < len(imported.items):
        say("Next: radar run")


async def import_file(
    session: Session,
    file: Path,
    project: str | None,
    accept: str | None,
    parallel: bool,
    quiet: bool,
    dry_run: bool = False,
) -> Imported:
    (accept,) = or_stdin(accept)
    imported = await import_list(session, file, project, accept, parallel, dry_run=dry_run)
    warn_of(imported.warnings)
    if not quiet:
        _show(imported)
    return imported


def _show(imported: Imported) -> None:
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
