"""The morning report: what landed, what waits, and what the night cost."""

import json

import anyio

from radar_fleet.gate.marks import FLAKY
from radar_fleet.model import task_name
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader
from radar_fleet.registry.tally import LANDED_SINCE
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import TITLE, title
from radar_fleet.views.diff import own_commit, sizes
from radar_fleet.views.lost import lost_time
from radar_fleet.views.period import default_since
from radar_fleet.views.spend import spend
from radar_fleet.views.status import overview

NOTICES = 10

# Events that need no action, but that a reader of the night should know of.
_NOTICED = ("overridden", "salvaged", "excused", "notify_failed", "unconfined", "quarantined")


async def report(session: Session, since: float | None = None, limit: int | None = None) -> Json:
    """`limit` bounds each list; the counts are always whole."""
    db = session.registry
    since = await default_since(db) if since is None else since
    found = await overview(session, since, limit)
    rows = -1 if limit is None else limit
    landed = await _landed(session, since, rows)
    return found | {
        "since": since,
        "landed": landed,
        "landed_more": found["counts"]["landed"] - len(landed),
        **await _false_claims(db, since, rows),
        "notices": await _notices(db, since),
        "spend": await spend(db, session.config, since),
        "lost": await lost_time(db, since, found["now"]),
    }


async def _landed(session: Session, since: float, limit: int) -> list[Json]:
    db = session.registry
    latest = f"SELECT id FROM tasks WHERE {LANDED_SINCE} ORDER BY landed_at DESC LIMIT ?"
    found = await tasks.select(db, f"id IN ({latest}) ORDER BY landed_at, id", since, limit)
    rows = await db.all(
        "SELECT tasks.id, duration, attempts.agent,"
        " (SELECT count(*) FROM attempts WHERE task = tasks.id) AS launches,"
        " (SELECT max(flaky) FROM verifications WHERE task = tasks.id) AS flaky"
        " FROM json_each(?) CROSS JOIN tasks ON tasks.id = value"
        " CROSS JOIN verifications ON verifications.id = record"
        " LEFT JOIN attempts ON attempts.id = tasks.attempt",
        json.dumps([task.id for task in found]),
    )
    facts = {row["id"]: row for row in rows}
    size: dict[str, Json] = {}
    for name, project in (await session.projects()).items():
        if commits := [c for task in found if task.project == name and (c := own_commit(task))]:
            size |= await anyio.to_thread.run_sync(
                sizes, store_of(session.config, project), commits
            )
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
    caught = (
        "SELECT id FROM attempts WHERE id IN (SELECT attempt FROM events"
        " WHERE kind = 'sent_back' AND at >= ?1"
        # A red that blocks its task at once sends nothing back.
        " UNION SELECT attempts.id FROM events CROSS JOIN attempts ON attempts.task = events.task"
        " WHERE kind = 'blocked' AND at >= ?1 AND ended_at >= ?1) AND charged"
        " AND outcome NOT IN ('crashed', 'deadline', 'passed')"
    )
    rows = await db.all(
        f"SELECT attempts.id, task, attempts.agent, attempts.failure, {TITLE} AS title,"
        " (SELECT text FROM claims WHERE claims.task = tasks.id AND claims.attempt = attempts.id"
        "  ORDER BY id DESC LIMIT 1) AS claim"
        " FROM attempts CROSS JOIN tasks ON tasks.id = task"
        f" WHERE attempts.id IN ({caught} ORDER BY launched_at DESC LIMIT ?) ORDER BY launched_at",
        *(since, limit),
    )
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
    total = len(claims)
    if total == limit:
        total = await db.value(f"SELECT count(*) FROM ({caught})", since)
    return {"false_claims": claims, "false_claims_total": total}


async def _notices(db: Reader, since: float) -> list[str]:
    # A refusal with no attempt answered somebody's command, and they saw it then.
    rows = await db.all(
        f"SELECT task, text FROM events WHERE kind IN ({', '.join('?' * len(_NOTICED))}, 'refused')"
        " AND at >= ? AND (kind <> 'refused' OR attempt NOTNULL)"
        " GROUP BY task, text ORDER BY max(id) DESC LIMIT ?",
        *(*_NOTICED, since, NOTICES),
    )
    return [f"{task_name(task)}: {text}" if task else text for task, text in reversed(rows)]
