"""The night as bars: one lane for each host, and one row in it for each slot in use."""

import heapq
import time
from collections import defaultdict

from radar_fleet.model import task_name
from radar_fleet.registry import history
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json
from radar_fleet.views.attempt_objects import title, tone
from radar_fleet.views.lost import sleeps

BARS = 800  # about the most that a page draws; beyond it, short neighbours are merged
MARKS = 200  # landings that can be told apart across a page
TICKS = 8

_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_STEPS = (1, 2, 5, 10, 15, 30, *(60 * minutes for minutes in _MINUTES))


async def timeline(db: Reader, since: float, until: float | None = None) -> Json:
    """Trimmed to the time in which there was work."""
    until = until or time.time()
    rows = await history.attempt_spans(db, since, until)
    if not rows:
        return {
            "since": since,
            "until": until,
            "ticks": [],
            "lanes": [],
            "landings": [],
            "sleeps": [],
        }
    landed = await history.landing_times(db, since)
    landed = sorted(at for at in landed if rows[0][0] <= at <= until)
    since = rows[0][0]
    until = max(since + 1, *(row[1] for row in rows), *landed[-1:])

    packers: dict[str, _Lane] = defaultdict(_Lane)
    for row in rows:
        packers[row[2]].add(tuple(row))
    rows_in_all = sum(len(lane.rows) for lane in packers.values())
    shortest = (until - since) * rows_in_all / BARS if len(rows) > BARS else 0
    lanes: list[Json] = [
        {"host": host, "rows": len(lane.rows), "bars": lane.bars(shortest)}
        for host, lane in sorted(packers.items())
    ]
    await _add_titles(db, [bar for lane in lanes for bar in lane["bars"]])
    return {
        "since": since,
        "until": until,
        "ticks": _ticks(since, until),
        "lanes": lanes,
        "landings": list(
            {int((at - since) / (until - since) * MARKS): at for at in landed}.values()
        ),
        "sleeps": await sleeps(db, since, until),
    }


_Attempt = tuple[float, float, str, int, str, str, str | None, str | None, bool]


class _Lane:
    def __init__(self) -> None:
        self.rows: list[list[_Attempt]] = []
        self._busy: list[tuple[float, int]] = []
        self._free: list[int] = []

    def add(self, attempt: _Attempt) -> None:
        """Attempts come in order of their start, and each takes the first free row."""
        start, end = attempt[:2]
        while self._busy and self._busy[0][0] <= start:
            heapq.heappush(self._free, heapq.heappop(self._busy)[1])
        row = heapq.heappop(self._free) if self._free else len(self.rows)
        if row == len(self.rows):
            self.rows.append([])
        self.rows[row].append(attempt)
        heapq.heappush(self._busy, (end, row))

    def bars(self, shortest: float) -> list[Json]:
        bars = []
        for number, attempts in enumerate(self.rows):
            groups: list[list[_Attempt]] = []
            for attempt in attempts:
                if groups and attempt[1] - groups[-1][0][0] < shortest:
                    groups[-1].append(attempt)
                else:
                    groups.append([attempt])
            bars += [_bar(group, number) for group in groups]
        return bars


def _bar(group: list[_Attempt], row: int) -> Json:
    """Merged attempts take the look of the middle one, so colours keep their shares."""
    _, _, _, task, agent, state, outcome, fault, charged = group[len(group) // 2]
    return {
        "task": task,
        "agent": agent,
        "outcome": (fault or outcome or "running").replace("_", " "),
        "tone": tone(state, outcome, charged),
        "start": group[0][0],
        "end": max(group[-1][:2]),
        "row": row,
        "attempts": len(group),
    }


async def _add_titles(db: Reader, bars: list[Json]) -> None:
    goals = await history.titles(db, [bar["task"] for bar in bars])
    for bar in bars:
        bar.update(task=task_name(bar["task"]), title=title(goals[bar["task"]]))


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
