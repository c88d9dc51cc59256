"""The night as bars: one lane for each host, and one row in it for each slot in use."""

import time
from collections import defaultdict

from radar_fleet.model import task_name
from radar_fleet.registry import history
from radar_fleet.registry.database import Reader, Row
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import title, tone
from radar_fleet.views.period import sleeps

BARS = 800  # about the most that a page draws; beyond it, short neighbours are merged
MARKS = 200  # landings that can be told apart across a page
TICKS = 8

_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_STEPS = (1, 2, 5, 10, 15, 30, *(60 * minutes for minutes in _MINUTES))


async def timeline(db: Reader, since: float, until: float | None = None) -> Json:
    """Trimmed to the time in which there was work."""
    until = until or time.time()
    rows = await history.attempt_spans(db, since, until)
    landed: list[float] = []
    if rows:
        since = rows[0]["start"]
        landed = sorted(at for at in await history.landing_times(db, since) if at <= until)
        until = max(since + 1, *(row["end"] for row in rows), *landed[-1:])
    slots = _slots_by_host(rows)
    shortest = (until - since) * sum(map(len, slots.values())) / BARS if len(rows) > BARS else 0
    lanes: list[Json] = [
        {"host": host, "rows": len(slots[host]), "bars": _bars(slots[host], shortest)}
        for host in sorted(slots)
    ]
    bars = [bar for lane in lanes for bar in lane["bars"]]
    goals = await history.titles(db, [bar["task"] for bar in bars])
    for bar in bars:
        bar.update(task=task_name(bar["task"]), title=title(goals[bar["task"]]))
    apart = {int((at - since) / (until - since) * MARKS): at for at in landed}
    return {
        "since": since,
        "until": until,
        "ticks": _ticks(since, until),
        "lanes": lanes,
        "landings": list(apart.values()),
        "sleeps": await sleeps(db, since, until),
    }


def _slots_by_host(attempts: list[Row]) -> dict[str, list[list[Row]]]:
    """Attempts come in order of their start, and each takes its host's first free slot."""
    hosts: dict[str, list[list[Row]]] = defaultdict(list)
    for attempt in attempts:
        slots = hosts[attempt["host"]]
        if free := next((slot for slot in slots if slot[-1]["end"] <= attempt["start"]), None):
            free.append(attempt)
        else:
            slots.append([attempt])
    return hosts


def _bars(slots: list[list[Row]], shortest: float) -> list[Json]:
    bars = []
    for row, attempts in enumerate(slots):
        groups: list[list[Row]] = []
        for attempt in attempts:
            if groups and attempt["end"] - groups[-1][0]["start"] < shortest:
                groups[-1].append(attempt)
            else:
                groups.append([attempt])
        bars += [_bar(group, row) for group in groups]
    return bars


def _bar(group: list[Row], row: int) -> Json:
    """Merged attempts take the look of the middle one, so colours keep their shares."""
    middle = group[len(group) // 2]
    return {
        "task": middle["task"],
        "agent": middle["agent"],
        "outcome": (middle["fault"] or middle["outcome"] or "running").replace("_", " "),
        "tone": tone(middle["state"], middle["outcome"], middle["charged"]),
        "start": group[0]["start"],
        "end": max(group[-1]["start"], group[-1]["end"]),
        "row": row,
        "attempts": len(group),
    }


def _ticks(since: float, until: float) -> list[Json]:
    least = (until - since) / TICKS
    step = next((step for step in _STEPS if step >= least), -int(-least // 86400) * 86400)
    form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21600 else "%a %H:%M"
    form = "%b %d" if step >= 86400 else form
    first = int(since) + step - (int(since) + time.localtime(since).tm_gmtoff) % step
    return [
        {"at": at, "label": time.strftime(form, time.localtime(at))}
        for at in range(first, int(until) + 1, step)
    ]
