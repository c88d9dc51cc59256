"""The report: what landed, what waits, and what the night cost."""

from anyio.to_thread import run_sync

from radar_fleet.gate.marks import FLAKY
from radar_fleet.model import task_name
from radar_fleet.registry import events, history, tasks
from radar_fleet.registry.database import Reader
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import title
from radar_fleet.views.diff import own_commit, sizes
from radar_fleet.views.period import default_since, lost_time, spend
from radar_fleet.views.status import overview

NOTICES = 10


async def report(session: Session, since: float | None = None, limit: int | None = None) -> Json:
    """`limit` bounds each list; the counts are always whole."""
    db = session.registry
    since = await default_since(db) if since is None else since
    found = await overview(session, since, limit)
    rows = -1 if limit is None else limit
    landed = await _landed(session, since, rows)
    notices = await events.notices(db, since, NOTICES)
    return found | {
        "since": since,
        "landed": landed,
        "landed_more": found["counts"]["landed"] - len(landed),
        **await _false_claims(db, since, rows),
        "notices": [f"{task_name(task)}: {text}" if task else text for task, text in notices],
        "spend": await spend(db, session.config, since),
        "lost": await lost_time(db, since, found["now"]),
    }


async def _landed(session: Session, since: float, limit: int) -> list[Json]:
    db = session.registry
    found = await tasks.landed_since(db, since, limit)
    facts = await history.evidence(db, [task.id for task in found])
    size: dict[str, Json] = {}
    for name, project in (await session.projects()).items():
        if commits := [c for task in found if task.project == name and (c := own_commit(task))]:
            size |= await run_sync(sizes, store_of(session.config, project), commits)
    return [
        {
            "id": task.name,
            "title": task.title,
            "project": task.project,
            "commit": task.landed,
            "landed_at": task.landed_at,
            "agent": facts[task.id]["agent"],
            "attempts": facts[task.id]["launches"],
            "size": size.get(own_commit(task) or ""),
            "accept": task.accept,
            "evidence": {"record": task.record, "duration": facts[task.id]["duration"]},
            "rerun": f"radar verify {task.name}",
            "marks": list(dict.fromkeys(task.marks + [FLAKY] * facts[task.id]["flaky"])),
        }
        for task in found
    ]


async def _false_claims(db: Reader, since: float, limit: int) -> Json:
    """Attempts that ended as if their work were done, and were charged for it."""
    rows, total = await history.false_claims(db, since, limit)
    claims = [
        {
            "task": task_name(row["task"]),
            "title": title(row["title"]),
            "attempt": row["id"],
            "agent": row["agent"],
            "claim": row["claim"] or "",
            "found": (row["failure"] or "").partition("\n")[0],
        }
        for row in rows
    ]
    return {"false_claims": claims, "false_claims_total": total}
