"""Everything that waits for the user, each with the command that clears it."""

from collections import Counter
from typing import Any

from radar_fleet import wording
from radar_fleet.errors import RadarError
from radar_fleet.model import Task, holds, task_name
from radar_fleet.registry import events, fleet, outages, pauses, waiting
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.registry.database import Reader
from radar_fleet.registry.tally import unfinished
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.text import count

STRANDED_NAMED = 8
STRANDED_COUNTED = 200
ERRORS = 3
OUTAGES = 8

_WORK_TO_DO = "No coordinator is running, and there is work to do."
_GAVE_UP = "The last run gave up on a problem below, and nothing is trying now. Mend it, then run:"


def _need(kind: str, title: str, reason: str, fix: str, **more: Any) -> Json:
    usual: Json = dict.fromkeys(("task", "seen", "failure", "look"))
    usual |= {"stranded": [], "stranded_more": 0, "fix_is_command": True}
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
    """The most urgent `limit` needs of tasks, all those of the fleet, and what to run next."""
    db = session.registry
    latch, is_run = await fleet.latch(db), coordinator_pid(session.config.home) is not None
    of_tasks, totals = await _of_tasks(session, counts, latch, -1 if limit is None else limit)
    stalls = [_stall(attempt) for attempt in running if attempt["stalled"]]
    listed = [*stalls, *of_tasks][:limit]
    behind = [
        _need("behind", f"{branch} of {name} is behind the landed work", why, fix or "radar run")
        | {"fix_is_command": not fix}
        for name, branch, why, fix in await fleet.projects_behind(db)
    ]
    stop = [_stop(latch, counts["parked"])] if latch else []
    resources = await _of_resources(session)
    cannot_start = await waiting.cannot_start(db, ERRORS) if counts["open"] else []
    stuck = [
        _need("held", f"{count(number, 'task')} cannot start", hold.cause, hold.fix)
        for hold, number in cannot_start
        if not hold.is_reported  # or else a pause or a host has said why already
    ]
    settings = [_settings(session.problem)] if session.problem else []
    failing = await _outages(db, is_run, has_work=bool(unfinished(counts)))
    found = [*settings, *stop, *resources, *stuck, *listed, *behind, *failing, *await _errors(db)]

    is_paused = any(need["kind"] == "pause" for need in resources)
    ready = await waiting.any_ready(db, unless_held=is_paused)  # a run would meet the pause again
    at_gate = counts["claimed"] + counts["verified"] + counts["closed"]
    can_move = running or ready or at_gate > totals["review"] + totals["held"]
    next_reason = None
    if can_move and not is_run and not latch:
        next_reason = _GAVE_UP if failing or (cannot_start and not is_paused) else _WORK_TO_DO
    return {
        "needs_you": found,
        "needs_more": totals.total() + len(stalls) - len(listed),
        # A host that is down holds nothing up once every task is finished.
        "waits": bool(behind or totals.total() or (found and unfinished(counts))),
        "next": next_reason and "radar run",
        "next_reason": next_reason,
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
        | {"fix_is_command": pause.fault != "trunk"}  # what to do about a branch is a sentence
        for pause in await pauses.active(db)
        if (pause.fix or pause.until is None) and pause.resource.host in ("", *hosts)
    ]
    for name, host in (await fleet.known_hosts(db)).items():
        if host.problem and name in hosts:
            reason = f"{host.problem} {host.fix or ''}".strip()
            found.append(_need("host", f"host {name} cannot be reached", reason, "radar doctor"))
    return found


async def _outages(db: Reader, is_run: bool, has_work: bool) -> list[Json]:
    then = "the run keeps trying" if is_run else "the next run tries again"
    free = f"Nothing is charged for this, and {then}."
    return [
        _need("outage", wording.failed_job(job), f"{free} The cause: {cause}", "radar run")
        for job, cause, _ in (await outages.current(db))[:OUTAGES]
        if has_work or job.step in ("publish", "chore")  # the others' tasks have been cancelled
    ]


async def _errors(db: Reader) -> list[Json]:
    errors = list(dict.fromkeys(await events.errors_of_last_run(db)))[:ERRORS]
    return [_need("error", "the last run met an error", error, "radar run") for error in errors]


async def _of_tasks(
    session: Session, counts: dict[str, int], latch: str | None, limit: int
) -> tuple[list[Json], Counter[str]]:
    """The first needs of tasks, and how many each category has. A limit of -1 is none."""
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
    totals: Counter[str] = Counter()
    for kind, number in known.items():
        if number := await waiting.number_of(db, kind, review) if number is None else number:
            totals[kind] = number
            left = limit if limit < 0 else limit - len(found)
            for task in await waiting.first_of(db, kind, review, left):
                found.append(_of_task(kind, task) | await _stranded(db, task.id))
    return sorted(found, key=lambda need: need["kind"] != "question"), totals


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
