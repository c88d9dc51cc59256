"""Everything that waits for the user, each with the command that clears it."""

from typing import Any

from radar_fleet.errors import RadarError
from radar_fleet.model import Task, task_name
from radar_fleet.registry import fleet, pauses, shown, tasks
from radar_fleet.registry.database import Reader
from radar_fleet.registry.tally import unfinished
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.text import count

STRANDED_NAMED = 8
STRANDED_COUNTED = 200
ERRORS = 3


def _need(kind: str, title: str, reason: str, fix: str, **more: Any) -> Json:
    usual: Json = dict.fromkeys(("task", "seen", "failure", "look"))
    usual |= {"stranded": [], "stranded_more": 0}
    return {"kind": kind, "title": title, "reason": reason, "fix": fix, **usual, **more}


def stranded_line(need: Json) -> str:
    """Names the tasks that cannot start until this need is met. Empty if there are none."""
    names, more = need["stranded"], need["stranded_more"]
    if not names:
        return ""
    at_least = "at least " if len(names) + more >= STRANDED_COUNTED else ""
    return f"Holds up {', '.join(names)}" + (f" and {at_least}{more} more" if more else "")


async def needs_you(
    session: Session, counts: dict[str, int], running: list[Json], limit: int | None
) -> Json:
    """The most urgent `limit` needs of tasks, and all those of the fleet."""
    db = session.registry
    latch = await fleet.latch(db)
    of_tasks, number = await _of_tasks(session, counts, latch, -1 if limit is None else limit)
    stalls = [_stall(attempt) for attempt in running if attempt["stalled"]]
    listed = [*stalls, *of_tasks][:limit]
    behind = [
        _need("behind", f"{branch} of {name} is behind the landed work", why, fix or "radar run")
        for name, branch, why, fix in await db.all(
            "SELECT name, branch, behind, behind_fix FROM projects WHERE behind NOTNULL"
        )
    ]
    stop = [_stop(latch, counts["parked"])] if latch else []
    resources = await _of_resources(session)
    stuck = await _stuck(db, resources) if counts["open"] else []
    settings = [_settings(session.problem)] if session.problem else []
    found = [*settings, *stop, *resources, *stuck, *listed, *behind, *await _errors(db)]
    return {
        "needs_you": found,
        "needs_more": number + len(stalls) - len(listed),
        # A host that is down holds nothing up once every task is finished.
        "waits": bool(behind or number or (found and unfinished(counts))),
    }


def _settings(problem: RadarError) -> Json:
    return _need("error", "config.toml needs mending", str(problem), "radar doctor")


def _stop(latch: str, parked: int) -> Json:
    reason = "Running attempts may finish." if latch == "drain" else "Nothing starts or lands."
    reason += f" {count(parked, 'task')} parked, with all work saved." if parked else ""
    title = "STOP is set" + (" (draining)" if latch == "drain" else "")
    return _need("stop", title, reason, "radar go")


def _stall(attempt: Json) -> Json:
    task = attempt["task"]
    reason = f"{attempt['agent']} on {attempt['host']} shows no progress. It is left running."
    fix, look = f"radar recover {task}", f"radar inspect {task}"
    return _need("stall", attempt["title"], reason, fix, task=task, look=look)


async def _of_resources(session: Session) -> list[Json]:
    db, hosts = session.registry, session.config.hosts
    found = [
        _need("pause", f"{pause.resource} is paused", pause.reason, pause.fix or "radar run")
        for pause in await pauses.active(db)
        if (pause.fix or pause.until is None) and pause.resource.host in ("", *hosts)
    ]
    for name, problem, advice in await db.all(
        "SELECT name, problem, fix FROM hosts WHERE problem NOTNULL"
    ):
        if name in hosts:
            reason = f"{problem} {advice or ''}".strip()
            found.append(_need("host", f"host {name} cannot be reached", reason, "radar doctor"))
    return found


async def _stuck(db: Reader, told: list[Json]) -> list[Json]:
    """Open tasks that nothing will start, unless a pause or a host has said why already."""
    rows = await db.all(
        "SELECT reason, fix, count(*) FROM tasks INDEXED BY tasks_stuck"
        f" WHERE state = 'open' AND fix NOTNULL GROUP BY reason, fix LIMIT {ERRORS}"
    )
    return [
        _need("held", f"{count(number, 'task')} cannot start", reason, fix)
        for reason, fix, number in rows
        if not any(need["reason"] in reason for need in told)
    ]


async def _errors(db: Reader) -> list[Json]:
    started = "SELECT ifnull(max(at), 0) FROM events WHERE kind = 'run_started'"
    texts = await db.column(
        f"SELECT text FROM events WHERE kind = 'error' AND at >= ({started})"
        " ORDER BY at DESC LIMIT 100"
    )
    distinct = list(dict.fromkeys(texts))[:ERRORS]
    return [_need("error", "the last run met an error", text, "radar run") for text in distinct]


async def _of_tasks(
    session: Session, counts: dict[str, int], latch: str | None, limit: int
) -> tuple[list[Json], int]:
    """The first needs of tasks, and how many there are in all. A limit of -1 is none."""
    db = session.registry
    projects = (await session.projects()).values() if counts["verified"] else ()
    review = [project.name for project in projects if project.deliver == "review"]
    in_review = f"project IN ({', '.join('?' * len(review))})"
    has_dependent = (
        "EXISTS (SELECT 1 FROM dependencies CROSS JOIN tasks AS other ON other.id = task"
        " WHERE needs = tasks.id AND other.state = 'open')"
    )
    # A kind, the tasks that have it, and their number where the totals know it.
    kinds: list[tuple[str, str, list[str], int | None]] = [
        ("blocked", "state = 'blocked'", [], counts["blocked"]),
        ("review", f"state = 'verified' AND {in_review}", review, None if review else 0),
        ("held", f"state = 'verified' AND fix NOTNULL AND NOT {in_review}", review, None),
        ("held", "state IN ('claimed', 'done') AND fix NOTNULL", [], None),
        ("stranded", f"state = 'cancelled' AND {has_dependent}", [], None if counts["open"] else 0),
        ("parked", "state = 'parked'", [], 0 if latch else counts["parked"]),
    ]
    found: list[Json] = []
    total = 0
    for kind, where, values, number in kinds:
        where += f" AND {tasks.UNFINISHED}"
        if number is None:
            number = await db.value(f"SELECT count(*) FROM tasks WHERE {where}", *values)
        if number:
            total += number
            room = limit if limit < 0 else limit - len(found)
            query = f"{where} ORDER BY project, id LIMIT ?"
            for task in await tasks.select(db, query, *values, room):
                found.append(_of_task(kind, task) | await _stranded(db, task.id))
    return sorted(found, key=lambda need: need["kind"] != "question"), total


def _of_task(kind: str, task: Task) -> Json:
    name = task.name
    reason, fix, failure, look = task.reason or "", task.fix, None, f"radar task show {name}"
    if task.question:
        kind, reason = "question", task.question
    elif kind == "review":
        reason = "It passed, and lands once you close it."
        fix, look = f"radar task done {name} --evidence reviewed", f"radar task diff {name}"
    elif kind == "stranded":
        reason = "It is cancelled" + (f": {reason}" if reason else ".")
        fix = f"radar task reopen {name} --reason 'others need it'"
    elif task.failure:
        failure = task.failure.partition("\n")[2].strip("\n") or None
    about = {"task": name, "seen": shown.token(task), "failure": failure, "look": look}
    return _need(kind, task.title, reason, shown.command(task, fix) or look, **about)


async def _stranded(db: Reader, task: int) -> Json:
    found = await db.column(
        "WITH RECURSIVE held(id) AS (SELECT ? UNION SELECT task FROM held"
        " CROSS JOIN dependencies ON needs = held.id CROSS JOIN tasks ON tasks.id = task"
        f" WHERE state NOT IN ('cancelled', 'done') LIMIT {STRANDED_COUNTED + 1})"
        " SELECT id FROM held WHERE id <> ? ORDER BY id",
        *(task, task),
    )
    names = [task_name(other) for other in found[:STRANDED_NAMED]]
    return {"stranded": names, "stranded_more": len(found) - len(names)}
