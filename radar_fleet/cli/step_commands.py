"""The loop by hand: `radar dispatch`, `collect`, `verify` and `integrate`; and `radar gc`."""

from typing import Annotated, Any

from typer import Argument, Option

from radar_fleet import wording
from radar_fleet.cli.common import NEEDS_YOU, Json, TaskId, emit, or_stdin, warn
from radar_fleet.model import State, Task, parse_task_id
from radar_fleet.operations import by_hand
from radar_fleet.session import Session
from radar_fleet.views.task_objects import label, task_object
from radar_fleet.views.text import count, last_lines

Tasks = Annotated[
    list[str] | None, Argument(metavar="[T...]", help="By default, all that are ready for it.")
]

_OUTPUT_LINES = 20


async def dispatch(
    session: Session,
    task: TaskId,
    agent: Annotated[str | None, Option(metavar="A", help="Instead of the next in line.")] = None,
    host: Annotated[str | None, Option(metavar="H", help="Instead of the freest.")] = None,
    changed: Annotated[
        str | None, Option(metavar="TEXT", help="For a retry: what is different this time.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start one attempt at a task, and leave it working.

    Example:
      radar dispatch T12
    """
    (changed,) = or_stdin(changed)
    attempt = await by_hand.dispatch(session, parse_task_id(task), changed, agent, host)
    emit(attempt, as_json, f"{_where(attempt)} has started. Next: radar collect --wait")


async def collect(
    session: Session,
    wait: Annotated[bool, Option("--wait", help="Until running attempts end.")] = False,
    as_json: Json = False,
) -> int:
    """Bring in the work and the claims of attempts that have ended.

    Example:
      radar collect --wait
    """
    done = await by_hand.collect(session, wait)
    ended = {parse_task_id(attempt["task"]) for attempt in done["collected"]}
    lines = [_standing(task) for task in await by_hand.look_up(session, ended)]
    lines += [f"{_where(attempt)} is at work." for attempt in done["running"]]
    emit(done, as_json, "\n".join(lines) or "No attempt is running.")
    for problem in done["unreached"].values():
        warn(f"radar: {problem}")
    return 1 if done["unreached"] else 0


async def verify(session: Session, task: Tasks = None, as_json: Json = False) -> int:
    """Run a task's acceptance command on its work. For a landed task, run it again as it landed.

    Example:
      radar verify T12
    """
    done = await by_hand.verify(session, list(map(parse_task_id, task or ())))
    found = await by_hand.look_up(session, done["tasks"])
    lines, objects = [], []
    for each in found:
        again = done["rechecks"].get(each.name)
        result = again["result"] if again else _result(each)
        objects.append(task_object(each) | {"result": result})
        if again:
            lines += last_lines(again["output"], _OUTPUT_LINES)
            lines.append(f"{each.name}: {result} on {again['commit'][:12]}.")
        else:
            lines.append(_standing(each))
    data = objects[0] if task and len(task) == 1 else objects
    said = "\n".join([*done["outages"], *lines])
    emit(data, as_json, said or "No task is waiting to be verified.")
    return 0 if all(each["result"] == "pass" for each in objects) else 1


async def integrate(session: Session, task: Tasks = None, as_json: Json = False) -> int:
    """Merge verified work, run the gate on the result, and land it if that passes.

    Example:
      radar integrate
    """
    done = await by_hand.integrate(session, list(map(parse_task_id, task or ())))
    found = await by_hand.look_up(session, done["tasks"])
    lines = list(map(_standing, found)) or ["No task is waiting to land."]
    emit(list(map(task_object, found)), as_json, "\n".join([*lines, *done["obstacles"]]))
    if any(not each.record for each in found):
        return 1
    return NEEDS_YOU if done["obstacles"] or any(not each.landed for each in found) else 0


async def gc(session: Session, as_json: Json = False) -> None:
    """Free disk here and on the hosts. The only copy of any work is never removed.

    Example:
      radar gc
    """
    done = await by_hand.collect_garbage(session)
    lines = [f"Here: removed the check trees of {count(done['check_trees'], 'project')}."]
    for name, freed in done["hosts"].items():
        quarantined = freed["quarantined"]
        kept = f"; kept {count(quarantined, 'quarantined tree')}" if quarantined else ""
        lines.append(
            f"{name}: removed {count(freed['attempts'], 'old log')} and "
            f"{count(freed['trees'], 'idle tree')}, {freed['bytes'] / 2**20:,.0f} MB{kept}."
        )
    emit(done, as_json, "\n".join([*lines, *done["unreached"].values()]))


def _result(task: Task) -> str:
    """A claim that still stands met an outage, which is no verdict on it."""
    return "pass" if task.record else "error" if task.state is State.CLAIMED else "fail"


def _where(attempt: dict[str, Any]) -> str:
    return f"{attempt['attempt']} ({attempt['agent']} on {attempt['host']})"


def _standing(task: Task) -> str:
    if task.landed:
        return f"{task.name} landed as {task.landed[:12]}."
    if task.hold:
        reason, fix = wording.standing(task)
        return f"{task.name} is {task.state}. {reason}\nNext: {fix}"
    if task.state is State.OPEN and task.failure:
        summary, _, output = task.failure.partition("\n")
        said = f"{task.name} is open again. {summary}"
        return "\n".join([*last_lines(output, _OUTPUT_LINES), said])
    step = {State.CLAIMED: f"verify {task.name}", State.VERIFIED: "integrate"}.get(task.state)
    then = task.reason or (f"Next: radar {step}" if step else "")
    return f"{task.name} is {label(task)}. {then}".rstrip()
