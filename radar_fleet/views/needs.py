"""Everything that waits for the user, each with the command that clears it."""

from typing import Any

from radar_fleet import wording
from radar_fleet.errors import RadarError
from radar_fleet.model import Task, holds, task_name
from radar_fleet.registry import events, fleet, outages, pauses, waiting
from radar_fleet.registry.database import Reader
from radar_fleet.registry.tally import unfinished
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.text import count

STRANDED_NAMED = 8
STRANDED_COUNTED = 200
ERRORS = 3
OUTAGES = 8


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
        for name, branch, why, fix in await fleet.projects_behind(db)
    ]
    stop = [_stop(latch, counts["parked"])] if latch else []
    resources = await _of_resources(session)
    stuck = await _stuck(db) if counts["open"] else []
    settings = [_settings(session.problem)] if session.problem else []
    found = [*settings, *stop, *resources, *stuck, *listed, *behind, *await _troubles(db)]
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
    for name, host in (await fleet.known_hosts(db)).items():
        if host.problem and name in hosts:
            reason = f"{host.problem} {host.fix or ''}".strip()
            found.append(_need("host", f"host {name} cannot be reached", reason, "radar doctor"))
    return found


async def _stuck(db: Reader) -> list[Json]:
    """Open tasks that nothing will start, unless a pause or a host has said why already."""
    return [
        _need("held", f"{count(number, 'task')} cannot start", hold.cause, hold.fix)
        for hold, number in await waiting.cannot_start(db, ERRORS)
        if not hold.is_reported
    ]


async def _troubles(db: Reader) -> list[Json]:
    then = "Nothing is charged for this, and a run keeps trying."
    failing = [
        _need("outage", wording.failed_job(job), f"{cause} {then}", "radar run")
        for job, cause, _ in (await outages.current(db))[:OUTAGES]
    ]
    errors = list(dict.fromkeys(await events.errors_of_last_run(db)))[:ERRORS]
    return failing + [_need("error", "the last run met an error", e, "radar run") for e in errors]


async def _of_tasks(
    session: Session, counts: dict[str, int], latch: str | None, limit: int
) -> tuple[list[Json], int]:
    """The first needs of tasks, and how many there are in all. A limit of -1 is none."""
    db = session.registry
    projects = (await session.projects()).values() if counts["verified"] else ()
    review = [project.name for project in projects if project.deliver == "review"]
    # How many tasks each category has, where the totals know that.
    known: dict[waiting.Category, int | None] = {
        "blocked": counts["blocked"],
        "review": None if review else 0,
        "held": None,
        "stranded": None if counts["open"] else 0,
        "parked": 0 if latch else counts["parked"],
    }
    found: list[Json] = []
    total = 0
    for kind, number in known.items():
        if number := await waiting.number_of(db, kind, review) if number is None else number:
            total += number
            room = limit if limit < 0 else limit - len(found)
            for task in await waiting.first_of(db, kind, review, room):
                found.append(_of_task(kind, task) | await _stranded(db, task.id))
    return sorted(found, key=lambda need: need["kind"] != "question"), total


def _of_task(kind: str, task: Task) -> Json:
    name = task.name
    (reason, fix), failure, look = wording.standing(task), None, f"radar task show {name}"
    if task.question:
        kind, reason = "question", task.question
    elif kind == "review":
        reason = "It passed, and lands once you close it."
        fix, look = wording.of_hold(task, holds.Review()).fix, f"radar task diff {name}"
    elif kind == "stranded":
        reason = "It is cancelled" + (f": {reason}" if reason else ".")
        fix = f"radar task reopen {name} --reason 'others need it' --seen {task.token}"
    elif task.failure:
        failure = task.failure.partition("\n")[2].strip("\n") or None
    about = {"task": name, "seen": task.token, "failure": failure, "look": look}
    return _need(kind, task.title, reason or "", fix or look, **about)


async def _stranded(db: Reader, task: int) -> Json:
    found = await waiting.held_up_by(db, task, STRANDED_COUNTED)
    names = [task_name(other) for other in found[:STRANDED_NAMED]]
    return {"stranded": names, "stranded_more": len(found) - len(names)}
