"""What the manager can do. A docstring here is the tool's description for the model.

Overriding and reopening are left out on purpose: each lifts a rule, which only a person may do.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from anyio import to_thread
from pydantic import Field

from radar_fleet.memory import notes, search
from radar_fleet.model import NewTask, State, parse_task_id
from radar_fleet.operations import by_hand, decide, opening
from radar_fleet.operations.lists.importing import import_list as import_items
from radar_fleet.operations.project_names import require_project
from radar_fleet.session import Session
from radar_fleet.views import diff, story
from radar_fleet.views import status as status_view
from radar_fleet.views import task_objects as task_views

Json = dict[str, Any]
TaskId = Annotated[str, Field(description="Such as T12.")]
ProjectName = Annotated[
    str | None, Field(description="By default, the repository that the agent was started in.")
]
Limit = Annotated[int, Field(ge=1, le=500)]
Seen = Annotated[
    str | None, Field(description="The `seen` of the result that you decide on; else the last.")
]

# A result has to fit in the model's context.
_OUTPUT_TAIL = 2000
_LATEST = 6
_ITEMS = 100
_PATCH = 60_000

# By task, the token of what this server last showed. A process serves one manager.
_tasks_shown: dict[int, str] = {}
_diffs_shown: dict[int, str] = {}


async def open_task(
    session: Session,
    goal: Annotated[str, Field(description="In full: the worker sees nothing else of yours.")],
    accept: Annotated[str, Field(description="Bash that fails now and exits 0 once it is done.")],
    project: ProjectName = None,
    agent: str | None = None,
    model: str | None = None,
    after: Annotated[Sequence[str], Field(description="Tasks that must land first.")] = (),
    may_change: Annotated[Sequence[str], Field(description="Globs of tests it may edit.")] = (),
    with_files: Annotated[Sequence[str], Field(description="Uncommitted files it needs.")] = (),
    locks: Annotated[Sequence[str], Field(description="Tasks that share one take turns.")] = (),
    priority: Annotated[int, Field(description="Higher goes first.", ge=-(10**9), le=10**9)] = 0,
) -> Json:
    """Open a task: a goal, and the acceptance command that radar runs to prove it."""
    new = NewTask(
        project=project or "",
        goal=goal,
        accept=accept,
        agent=agent,
        model=model,
        after=tuple(map(parse_task_id, after)),
        may_change=tuple(may_change),
        locks=tuple(locks),
        priority=priority,
    )
    task, warnings = await opening.open_task(session, new, list(map(Path, with_files)))
    return task_views.task_object(task) | {"warnings": warnings}


async def import_list(
    session: Session,
    file: str,
    project: ProjectName = None,
    accept: Annotated[str | None, Field(description="For items that have no command.")] = None,
    parallel: Annotated[bool, Field(description="Items need not run in order.")] = False,
    dry_run: bool = False,
) -> Json:
    """Open a task for each item of a feature_list.json, prd.json or TOML list, or update them."""
    imported = await import_items(session, Path(file), project, accept, parallel, dry_run=dry_run)
    shown = [i._replace(goal=i.goal.partition("\n")[0][:200]) for i in imported.items[:_ITEMS]]
    return imported._replace(items=shown).as_json() | {"total": len(imported.items)}


async def run(session: Session) -> Json:
    """Dispatch, verify, retry and land every task in the background, until nothing can move."""
    return await by_hand.ensure_run(session)


async def dispatch(
    session: Session,
    task: TaskId,
    changed: Annotated[
        str | None, Field(description="Needed after a failed attempt: what is different now.")
    ] = None,
) -> Json:
    """Start one attempt at one open task. `run` does this for all of them."""
    await by_hand.dispatch(session, parse_task_id(task), changed)
    return await show_task(session, task)


async def watch(
    session: Session,
    task: TaskId,
    seconds: Annotated[float, Field(ge=0, le=1800, description="The longest to wait.")] = 45,
) -> Json:
    """Wait until a task lands or needs you, and show it. With no run: until its agent ends."""
    await by_hand.wait_for(session, parse_task_id(task), seconds)
    needs = (await status_view.status(session, limit=0))["needs_you"]
    obstacles = [{key: need[key] for key in ("kind", "title", "reason", "fix")} for need in needs]
    return await show_task(session, task) | {"obstacles": obstacles}


async def verify(session: Session, task: TaskId) -> Json:
    """Run a claimed task's acceptance command on its work. Only a pass makes it `verified`."""
    done = await by_hand.verify(session, [parse_task_id(task)])
    return await show_task(session, task) | {"outages": done["outages"]}


async def close_task(
    session: Session,
    task: TaskId,
    evidence: Annotated[str, Field(description="What you checked, for the record.")],
    seen: Seen = None,
) -> Json:
    """Close a task. Refused without a pass, or if its work is newer than the diff you read."""
    number = parse_task_id(task)
    seen = seen or _diffs_shown.get(number) or _tasks_shown.get(number)
    return _decided(await decide.close(session, number, evidence, seen))


async def integrate(session: Session) -> Json:
    """Land the verified and closed tasks on the main branch, through the merge gate."""
    return await by_hand.integrate(session)


async def answer(session: Session, task: TaskId, text: str, seen: Seen = None) -> Json:
    """Answer a worker's question, so that its task can go on. Refused if it asks anew."""
    number = parse_task_id(task)
    return _decided(await decide.answer(session, number, text, seen or _tasks_shown.get(number)))


async def edit_task(
    session: Session,
    task: TaskId,
    reason: str,
    goal: str | None = None,
    accept: str | None = None,
    agent: str | None = None,
    model: str | None = None,
    after: Annotated[list[str] | None, Field(description="Replaces what it comes after.")] = None,
    with_files: Annotated[list[Path] | None, Field(description="More uncommitted files.")] = None,
    locks: Annotated[list[str] | None, Field(description="Replaces its locks.")] = None,
    priority: int | None = None,
) -> Json:
    """Change a task. Old and new are recorded, and a new goal or command voids earlier passes.

    Letting it change existing tests (may_change) is the user's decision, with `radar task edit`.
    """
    wish = decide.TaskEdit(goal, accept, agent, model, priority, after, locks, None, with_files)
    return _decided(await decide.edit(session, parse_task_id(task), wish, reason))


async def cancel_task(session: Session, task: TaskId, reason: str) -> Json:
    """Drop a task that has not landed. Its agent is stopped, and its work so far is kept."""
    return _decided(await decide.cancel(session, parse_task_id(task), reason))


def _decided(decided: decide.Decided) -> Json:
    return _showing(task_views.task_object(decided.task)) | {"warnings": decided.warnings}


def _showing(task: Json) -> Json:
    # A task that is still with its agent shows nothing to decide on, and ties no later decision.
    if task["state"] not in (State.OPEN, State.WORKING):
        _tasks_shown[parse_task_id(task["id"])] = task["seen"]
    return task


async def status(session: Session) -> Json:
    """The fleet now: counts, what is running, and what waits for a decision."""
    found = await status_view.status(session)
    needs = [need for need in found["needs_you"] if need["seen"]]
    _tasks_shown.update({parse_task_id(need["task"]): need["seen"] for need in needs})
    return found


async def list_tasks(
    session: Session, state: State | None = None, project: str | None = None, limit: Limit = 50
) -> list[Json]:
    """Tasks in brief, the latest change first."""
    await require_project(session, project)
    found = await task_views.list_tasks(
        session.registry, states=[state] if state else (), project=project, limit=limit, recent=True
    )
    # The list holds a question in full, but nothing of the work.
    _tasks_shown.update({parse_task_id(t["id"]): t["seen"] for t in found if t["question"]})
    keys = ("id", "project", "title", "state", "attempts", "reason", "landed")
    return [{key: task[key] for key in keys} for task in found]


async def show_task(session: Session, task: TaskId) -> Json:
    """A task with its latest attempts, its workers' claims, and what radar saw for itself."""
    told = await story.task_story(session.registry, parse_task_id(task))
    del told["events"]
    for part in ("history", "claims", "verifications", "changes", "after", "dependents"):
        told[part] = [
            {key: _tail(value) for key, value in entry.items() if value is not None}
            for entry in told[part][-_LATEST:]
        ]
    return _showing(told)


def _tail(value: Any) -> Any:
    is_long = isinstance(value, str) and len(value) > _OUTPUT_TAIL
    return f"…{value[-_OUTPUT_TAIL:]}" if is_long else value


async def task_diff(session: Session, task: TaskId) -> Json:
    """The change that a task's latest work makes."""
    number = parse_task_id(task)
    # The token is taken first, so that it is never that of newer work than the diff shows.
    (shown,) = await by_hand.look_up(session, [number])
    change = await diff.task_diff(session, number, limit=_PATCH)
    if change["commit"]:
        _diffs_shown[number] = shown.token
    return change | {"seen": shown.token}


async def search_notes(
    session: Session, words: str, project: str | None = None, limit: Limit = 10
) -> Json:
    """Search the decisions and lessons in memory, best first."""
    found = await to_thread.run_sync(
        search.search_notes, session.config.home, words, project, limit
    )
    described = [search.describe(note, words) for note in found.notes]
    cut = [note | {"text": note["text"][:_OUTPUT_TAIL]} for note in described]
    return {"notes": cut, "malformed": found.malformed[:_LATEST]}


async def add_note(
    session: Session,
    text: str,
    scope: Annotated[
        str, Field(description="global, a project (shop), or paths in one (shop:src/billing).")
    ] = notes.GLOBAL,
) -> Json:
    """Keep one decision or lesson. It is put in front of agents whose work it bears on."""
    return {"path": str(notes.add_note(session.config.home, text, source=session.who, scope=scope))}


READING = (status, list_tasks, show_task, task_diff, search_notes)
STEPPING = (run, dispatch, watch, verify, integrate)
DECIDING = (open_task, import_list, close_task, answer, edit_task, cancel_task, add_note)
