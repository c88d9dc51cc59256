"""Attempts as every face shows them."""

import time

from radar_fleet.errors import RadarError
from radar_fleet.model import ROUND, Attempt, Task, task_name
from radar_fleet.registry import attempts
from radar_fleet.registry.database import Reader, Row
from radar_fleet.views import Json
from radar_fleet.views.text import span

STALE = 120.0  # seconds: many heartbeats

# A task's title, without reading all of a long goal into Python.
TITLE = "substr(ltrim(goal, char(9, 10, 13, 32)), 1, 300)"

_HISTORY = (
    *("number", "round", "agent", "model", "host", "state", "outcome", "fault", "detail"),
    *("failure", "change", "launched_at", "ended_at", "input_tokens", "output_tokens", "cost_usd"),
)


def title(start_of_goal: str) -> str:
    return start_of_goal.partition("\n")[0].strip()


def tone(state: str, outcome: str | None, charged: bool) -> str:
    """Green, red, still under way, or ended by nothing that the agent answers for."""
    if charged:
        return "bad"
    if outcome == "passed":
        return "good"
    return "live" if state == "live" or outcome == "finished" else "free"


def _verdict(row: Row) -> Json:
    """What was last seen of an attempt, unless that is too old to say anything about now."""
    silence = time.time() - (row["seen_at"] or row["launched_at"])
    if row["state"] != "ended" and row["verdict"] != "unknown" and silence > STALE:
        return {"verdict": "unknown", "source": f"not seen for {span(silence)}"}
    return {"verdict": row["verdict"], "source": row["source"]}


async def history(db: Reader, task: int) -> list[Json]:
    return [
        {
            "attempt": row["id"],
            **{name: row[name] for name in _HISTORY},
            "commit": row["commit_id"],
            **_verdict(row),
            "charged": bool(row["charged"]),
            "tone": tone(row["state"], row["outcome"], row["charged"]),
        }
        for row in await db.all("SELECT * FROM attempts WHERE task = ? ORDER BY fence", task)
    ]


async def running(db: Reader) -> dict[int, Json]:
    """The live attempt of each task that has one."""
    rows = await db.all(
        f"SELECT attempts.*, {TITLE} AS title, json_extract(options, '$.tries') AS tries,"
        " (SELECT text FROM steps WHERE attempt = attempts.id AND kind <> 'result'"
        "  ORDER BY seq DESC LIMIT 1) AS step"
        " FROM attempts CROSS JOIN tasks ON tasks.id = task"
        " WHERE attempts.state = 'live' ORDER BY task"
    )
    return {
        row["task"]: {
            "task": task_name(row["task"]),
            "title": title(row["title"]),
            "attempt": row["id"],
            "cap": min(row["tries"] or ROUND, ROUND),
            **{name: row[name] for name in ("number", "agent", "host", "launched_at", "step")},
            **_verdict(row),
            "stalled": bool(row["stalled"]) and not row["stop"],
        }
        for row in rows
    }


async def find_attempt(db: Reader, task: Task, name: str) -> Attempt:
    """The attempt called "T12.3", or just "3"."""
    known = await attempts.of_task(db, task.id)
    for attempt in known:
        if name.strip().upper() in (attempt.id, str(attempt.fence)):
            return attempt
    fix = f"It has {', '.join(a.id for a in known)}." if known else "It has not started yet."
    raise RadarError(f"{task.name} has no attempt {name}.", fix)
