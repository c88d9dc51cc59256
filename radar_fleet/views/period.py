"""The stretch of time that a report covers."""

import time
from datetime import datetime, timedelta

from radar_fleet.config.reading import parse_duration
from radar_fleet.errors import UsageError
from radar_fleet.registry import events
from radar_fleet.registry.database import Reader
from radar_fleet.views.status import DAY

LONGEST_RUN = 7 * DAY


async def default_since(db: Reader) -> float:
    """The last 24 hours, or from the start of the last run that had work if that is earlier."""
    since = time.time() - DAY
    worked = await events.last_at(db, "dispatched")
    if worked is None:
        return since
    started = await events.last_at(db, "run_started", worked) or worked
    return float(min(since, max(started, worked - LONGEST_RUN)))


def parse_since(text: str) -> float:
    """A duration ago ("12h"), the last such time of day ("22:00"), a date, or "all"."""
    text, now = text.strip(), datetime.now()
    if text.lower() == "all":
        return 0.0
    if (seconds := parse_duration(text)) is not None:
        return max(now.timestamp() - seconds, 0.0)
    try:
        if ":" in text and len(text) <= len("00:00"):
            then = datetime.combine(now, datetime.strptime(text, "%H:%M").time())
            return (then - timedelta(days=then > now)).timestamp()
        since = datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        fix = "Write it as 12h, 22:00, 2030-01-31, 2030-01-31T22:00 or all."
        raise UsageError(f"--since {text[:80]!r} is not a time.", fix) from None
    if since > now.timestamp():
        raise UsageError(f"--since {text} is in the future.", "Give a time that has passed.")
    return max(since, 0.0)
