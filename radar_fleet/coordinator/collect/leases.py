"""Leases, which age only while the coordinator is awake to hear their heartbeats."""

from collections.abc import Collection
from typing import NamedTuple

TICK_MOST = 5.0
SLEEP_LEAST = 20.0  # a shorter gap between ticks is not worth a line in the report


class Tick(NamedTuple):
    silent: list[str]  # attempts that have not been heard from for a whole lease
    slept: float  # seconds since the last tick, if this machine was suspended


class Leases:
    """Times are seconds on a clock that counts through a suspend, and never steps."""

    def __init__(self, now: float) -> None:
        self._ticked = now
        self._silence: dict[str, float] = {}

    def due_in(self, lease: float, now: float) -> float:
        return self._ticked + _interval(lease) - now

    def tick(
        self, lease: float, now: float, attempts: Collection[str], heard: Collection[str]
    ) -> Tick:
        passed, self._ticked = now - self._ticked, now
        slept = passed > min(lease / 2, SLEEP_LEAST)
        # After a sleep every link has to be found dead and made again, so all start afresh.
        self._silence = {
            name: 0
            if slept or name in heard
            else self._silence.get(name, 0) + min(passed, 2 * _interval(lease))
            for name in attempts
        }
        silent = [name for name, silence in self._silence.items() if silence > lease]
        return Tick(silent, passed - _interval(lease) if slept else 0)


def _interval(lease: float) -> float:
    return min(lease / 10, TICK_MOST)
