"""Recent runs by tree. What lands is the next work's base, so a base is seldom run for itself."""

from weakref import WeakValueDictionary

import anyio

from radar_fleet.gate.checks.check_run import Observed, Order
from radar_fleet.gate.checks.slots import Need

_KEPT = 512


class RecentRuns:
    def __init__(self) -> None:
        self.silent: set[int] = set()  # keys of commands that rightly passed with no known runner
        self._runs: dict[tuple[int, str], Observed] = {}
        self._locks: WeakValueDictionary[tuple[int, str, Need], anyio.Lock] = WeakValueDictionary()

    def get(self, order: Order, tree: str) -> Observed | None:
        return self._runs.get((order.key, tree))

    def add(self, order: Order, run: Observed) -> None:
        if run.check.result != "error":
            self._runs[order.key, run.check.tree] = run
        if len(self._runs) > _KEPT:
            del self._runs[next(iter(self._runs))]

    def alone(self, order: Order, tree: str, need: Need) -> anyio.Lock:
        """Held while a run is made, so that those who want the same one wait for it."""
        return self._locks.setdefault((order.key, tree, need), anyio.Lock())
