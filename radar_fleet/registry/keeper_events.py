"""Taking in what keepers report while their attempts run. Each event counts exactly once."""

from collections.abc import Sequence
from typing import Any

from radar_fleet.model import Attempt
from radar_fleet.protocol import Event
from radar_fleet.registry import attempts, work
from radar_fleet.registry.database import Reader, Row, Transaction

_FOLLOWED = (
    *("cursor", "lapsed", "stalled", "verdict", "source", "started_at", "seen_at"),
    *("input_tokens", "output_tokens", "cost_usd"),
)
_SAVE = f"UPDATE attempts SET {', '.join(f'{name} = ?' for name in _FOLLOWED)} WHERE id = ?"


def is_news(attempt: Attempt, event: Event) -> bool:
    """False for a repeat, and for an event of any other incarnation or fence."""
    same = (event["incarnation"], event["fence"]) == (attempt.incarnation, attempt.fence)
    return same and attempt.state != "ended" and event["seq"] > attempt.cursor


def moment(tx: Transaction, attempt: Attempt, event: Event) -> float:
    """When it happened. A host's clock may be wrong, but not so that history runs backwards."""
    return max(attempt.started_at or attempt.launched_at, min(event["at"], tx.now))


async def take(tx: Transaction, events: Sequence[Event]) -> None:
    """Store events other than endings, and move their attempts' cursors."""
    if not events:
        return
    known = await attempts.by_id(tx, list({event["attempt"] for event in events}))
    moved: dict[str, Attempt] = {}
    steps = []
    for event in events:
        attempt = moved.get(event["attempt"]) or known.get(event["attempt"])
        if attempt is None or not is_news(attempt, event):
            continue
        at, data = moment(tx, attempt, event), event["data"]
        if event["kind"] == "step":
            steps.append((attempt.id, event["seq"], at, data["kind"], data["text"]))
        learnt = await _learn(tx, attempt, event, at)
        moved[attempt.id] = attempt._replace(
            cursor=event["seq"], seen_at=at, lapsed=False, **learnt
        )
    await tx.execute_many("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", steps)
    rows = ((*(getattr(a, name) for name in _FOLLOWED), a.id) for a in moved.values())
    await tx.execute_many(_SAVE, rows)


async def _learn(tx: Transaction, attempt: Attempt, event: Event, at: float) -> dict[str, Any]:
    """Act on one event, and return what it says about the attempt itself."""
    data, about = event["data"], (attempt.task, attempt.id)
    match event["kind"]:
        case "heartbeat":
            return {"verdict": data["verdict"], "source": data["source"]}
        case "usage":
            return {name: data[name] for name in ("input_tokens", "output_tokens", "cost_usd")}
        case "started":
            tx.log("started", f"{attempt.agent} is at work on {attempt.host}", *about)
            return {"started_at": at}
        case "queued":
            tx.log("queued", data["detail"], *about)
        case "stall":
            text = f"{attempt.agent} on {attempt.host} shows no progress; it was left running"
            tx.log("stall", text, *about, record=data)
            return {"stalled": True}
        case "step":
            return {"stalled": False}
        case "refused":
            tx.log("refused", f"The worker may not run this: {data['text']}", *about)
        case "unconfined":  # with no task, so that the report says it once
            tx.log("unconfined", f"{attempt.agent} on {attempt.host}: {data['text']}")
        case "claim" | "note" if attempt.state == "fenced":
            refuse_stale(tx, attempt, event["kind"])
        case "claim":
            await work.add_claim(tx, *about, data["text"])
        case "note":
            await tx.insert("notes", task=attempt.task, attempt=attempt.id, text=data["text"])
    return {}


def refuse_stale(tx: Transaction, attempt: Attempt, what: str) -> None:
    text = f"The {what} of {attempt.id} was refused, as that attempt no longer holds the task."
    tx.log("refused", text, attempt.task, attempt.id)


async def notes_to_file(db: Reader) -> list[Row]:
    """Workers' notes whose tasks have landed."""
    return await db.all(
        "SELECT notes.id, text, notes.task, attempts.fence, project FROM notes"
        " CROSS JOIN tasks ON tasks.id = notes.task JOIN attempts ON attempts.id = notes.attempt"
        " WHERE NOT filed AND landed NOTNULL"
    )


async def mark_filed(tx: Transaction, note: int) -> None:
    await tx.execute("UPDATE notes SET filed = 1 WHERE id = ?", note)
