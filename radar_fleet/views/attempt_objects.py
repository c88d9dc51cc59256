"""Attempts as every face shows them."""

import time

from radar_fleet.errors import RadarError
from radar_fleet.model import ROUND, Attempt, Task, task_name
from radar_fleet.registry import attempts
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json
from radar_fleet.views.text import span

STALE = 120.0  # seconds: many heartbeats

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


def _verdict(attempt: Attempt) -> Json:
    """What was last seen of an attempt, unless that is too old to say anything about now."""
    silence = time.time() - (attempt.seen_at or attempt.launched_at)
    if attempt.state != "ended" and attempt.verdict != "unknown" and silence > STALE:
        return {"verdict": "unknown", "source": f"not seen for {span(silence)}"}
    return {"verdict": attempt.verdict, "source": attempt.source}


async def history(db: Reader, task: int) -> list[Json]:
    return [
        {
            "attempt": attempt.id,
            **{name: getattr(attempt, name) for name in _HISTORY},
            "commit": attempt.commit_id,
            **_verdict(attempt),
            "charged": bool(attempt.charged),
            "tone": tone(attempt.state, attempt.outcome, attempt.charged),
        }
        for attempt in await attempts.of_task(db, task)
    ]


async def running(db: Reader) -> dict[int, Json]:
    """The live attempt of each task that has one."""
    return {
        attempt.task: {
            "task": task_name(attempt.task),
            "title": title(row["title"]),
            "attempt": attempt.id,
            "cap": min(row["tries"] or ROUND, ROUND),
            **{name: row[name] for name in ("number", "agent", "host", "launched_at", "step")},
            **_verdict(attempt),
            "stalled": bool(attempt.stalled) and not attempt.stop,
        }
        for attempt, row in await attempts.live_with_last_step(db)
    }


async def find_attempt(db: Reader, task: Task, name: str) -> Attempt:
    """The attempt called "T12.3", or just "3"."""
    known = await attempts.of_task(db, task.id)
    for attempt in known:
        if name.strip().upper() in (attempt.id, str(attempt.fence)):
            return attempt
    fix = f"It has {', '.join(a.id for a in known)}." if known else "It has not started yet."
    raise RadarError(f"{task.name} has no attempt {name}.", fix)
