"""Importing a feature list: all of it or none, and as often as the user likes."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from radar_fleet.backlog.items import FeatureList, Item, read_list
from radar_fleet.errors import RadarError, Refused
from radar_fleet.model import NewTask, State, Task, parse_task_id, task_name
from radar_fleet.operations.control import stop_agents
from radar_fleet.operations.lists.item_links import changed_fields, digests, find_links
from radar_fleet.operations.lists.item_terms import Findings, Terms
from radar_fleet.registry import decisions, list_items, tasks, work
from radar_fleet.registry.database import Reader, Transaction
from radar_fleet.registry.list_items import Digests, ItemLink
from radar_fleet.session import Session

Action = Literal["opened", "updated", "unchanged"]

_REASON = "its list was imported again"


class ImportedItem(NamedTuple):
    item: str
    task: int | None  # None: a dry run would open it
    action: Action
    claimed: bool
    goal: str
    accept: str
    after: list[str]  # task ids; in a dry run, "item 3" for one that has no task yet


class Imported(NamedTuple):
    file: Path
    items: list[ImportedItem]
    verified: int
    warnings: list[str]
    dry_run: bool

    def as_json(self) -> dict[str, Any]:
        items = [i._asdict() | {"task": i.task and task_name(i.task)} for i in self.items]
        return self._asdict() | {"file": str(self.file), "items": items}


class _Step(NamedTuple):
    item: Item
    new: NewTask
    imported: Digests
    task: Task | None  # None: it is to be opened
    changed: list[str]  # the fields that the list has changed

    @property
    def claims(self) -> bool:
        untouched = not self.task or (self.task.state is State.OPEN and not self.task.commit_id)
        return self.item.done and untouched

    def outcome(self, task: int | None, after: list[str]) -> ImportedItem:
        differs = self.changed or self.claims
        action: Action = "opened" if not self.task else "updated" if differs else "unchanged"
        goal, accept = self.new.goal, self.new.accept
        return ImportedItem(self.item.id, task, action, self.claims, goal, accept, after)


async def import_list(
    session: Session,
    path: Path,
    project: str | None = None,
    accept: str | None = None,
    parallel: bool = False,
    *,
    dry_run: bool = False,
) -> Imported:
    """Raises RadarError with every problem, and with nothing changed, if there is any."""
    features = read_list(path.expanduser().resolve(), parallel=parallel)
    links = await find_links(session.registry, features)
    terms = Terms(session, features, project, accept)
    wanted = await terms.of_items({k: (t.project, t.accept) for k, (t, _) in links.items()})
    async with session.registry.transaction() as tx:
        # Another import, or the run, may have moved on while the commands were checked.
        links = await find_links(tx, features)
        steps = [
            _plan(item, wanted[item.key], links.get(item.key), terms)
            for item in features.items
            if item.key in wanted
        ]
        renewed = {step.item.key for step in steps if not step.task}
        steps = [_following(step, renewed) for step in steps]
        await _check_outside_dependencies(tx, features, terms.problems)
        if problems := features.problems + terms.problems.lines():
            cause = "\n  ".join([f"{features.path} cannot be imported:", *problems])
            raise RadarError(cause, "Nothing was imported. Mend these, and import it again.")
        ids = {step.item.key: step.task.id for step in steps if step.task}
        if not dry_run:
            try:
                await _apply(tx, session.who, steps, ids)
            except Refused as error:
                raise Refused(error.cause, f"Nothing was imported. {error.fix}") from None
            saved = {step.item.key: (ids[step.item.key], step.imported) for step in steps}
            await list_items.save_links(tx, str(features.path), saved)
    is_edited = not dry_run and any(step.changed for step in steps)
    not_stopped = await stop_agents(session) if is_edited else []
    for key, (task, _) in links.items():
        if key not in wanted and not task.finished:
            note = "no longer in the list, but still to be done. `radar task cancel` drops a task."
            terms.warnings.add(task.name, note)
    names = {item.key: f"item {item.id}" for item in features.items}
    names |= {key: task_name(task) for key, task in ids.items()}
    return Imported(
        features.path,
        [s.outcome(ids.get(s.item.key), [names.get(k, k) for k in s.item.after]) for s in steps],
        sum(bool(step.task and step.task.landed) for step in steps),
        features.warnings + terms.warnings.lines() + not_stopped,
        dry_run,
    )


def _plan(item: Item, new: NewTask, link: ItemLink | None, terms: Terms) -> _Step:
    imported = digests(new, item.after)
    if link is None:
        return _Step(item, new, imported, None, [])
    task = link.task
    changed = changed_fields(new, item.after, link)
    new_terms = not {"goal", "accept"}.isdisjoint(changed)
    elsewhere = task.project != new.project
    if task.finished and (elsewhere or "goal" in changed or (new_terms and not item.done)):
        # The id has a new meaning, as when one PRD follows another. The old pass is not for this.
        return _Step(item, new, imported, None, [])
    if elsewhere:
        fix = "To move a task, cancel it first."
        terms.problems.add(item.label, f"already imported into project {task.project}. {fix}")
    if _is_settled(task):
        if new_terms and not task.finished:
            terms.warnings.add(item.label, "already closed, so the change was not applied.")
        return _Step(item, new, link.imported, task, [])
    return _Step(item, new, imported, task, [name for name in changed if name != "project"])


def _is_settled(task: Task) -> bool:
    return bool(task.finished or task.landing or task.state is State.DONE)


def _following(step: _Step, renewed: set[str]) -> _Step:
    """An item that comes after one which becomes a new task must wait for that, not the old."""
    if step.task and not _is_settled(step.task) and renewed.intersection(step.item.after):
        return step._replace(changed=[*step.changed, "after"])
    return step


async def _check_outside_dependencies(db: Reader, features: FeatureList, found: Findings) -> None:
    keys = {item.key for item in features.items}
    last = await list_items.last_task(db)
    for item in features.items:
        for name in item.after:
            if name not in keys and not 0 < parse_task_id(name) <= last:
                found.add(item.label, f"depends on {name}, which is neither an item nor a task.")


async def _apply(tx: Transaction, who: str, steps: list[_Step], ids: dict[str, int]) -> None:
    fresh = [step for step in steps if not step.task]
    opened = await tasks.open_tasks(tx, [step.new for step in fresh])
    ids.update(zip((step.item.key for step in fresh), opened, strict=True))

    def needs(step: _Step) -> list[int]:
        return [ids.get(name) or parse_task_id(name) for name in step.item.after]

    moved = [step for step in steps if step.task and "after" in step.changed]
    await list_items.drop_dependencies(tx, (ids[step.item.key] for step in moved))
    await tasks.add_dependencies(tx, ((ids[s.item.key], n) for s in fresh for n in needs(s)))
    for step in reversed(moved):  # last first, so that each search for a circle is short
        task = await tasks.get(tx, ids[step.item.key])
        await decisions.wait_for(tx, task, needs(step), who, _REASON)

    for step in steps:
        names = [name for name in step.changed if name != "after"]
        if step.task and names:
            fields = {name: getattr(step.new, name) for name in names if name != "pinned"}
            lists = {name: list(fields[name]) for name in ("may_change", "locks") if name in fields}
            task = await tasks.get(tx, step.task.id)  # new dependencies may have moved it
            await decisions.edit(tx, task, fields | lists, who, _REASON, step.new.pinned)
    claims = await tasks.by_id(tx, [ids[step.item.key] for step in steps if step.claims])
    for task in claims.values():
        await work.claim(tx, task, None, None)
