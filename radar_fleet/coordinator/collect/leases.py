"""Leases, which age only while the coordinator is awake to hear their heartbeats."""

import time
from collections.abc import Sequence

from radar_fleet.coordinator.driver import Driver
from radar_fleet.model import Attempt
from radar_fleet.registry import attempts, fleet

TICK_MOST = 5.0
SLEEP_LEAST = 20.0  # a shorter gap between ticks is not worth a line in the report


class Leases:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self._ticked = _clock()
        self._silence: dict[str, float] = {}

    @property
    def interval(self) -> float:
        return min(self.driver.config.lease / 10, TICK_MOST)

    @property
    def due_in(self) -> float:
        return self._ticked + self.interval - _clock()

    def tick(self, unsettled: Sequence[Attempt]) -> None:
        lease, inbox = self.driver.config.lease, self.driver.hosts.inbox
        passed, self._ticked = _clock() - self._ticked, _clock()
        slept = passed > min(lease / 2, SLEEP_LEAST)
        inbox.heard |= self.driver.hosts.in_transit()  # no keeper beats for these
        # After a sleep every link has to be found dead and made again, so all start afresh.
        self._silence = {
            attempt.id: 0
            if slept or attempt.id in inbox.heard
            else self._silence.get(attempt.id, 0) + min(passed, 2 * self.interval)
            for attempt in unsettled
        }
        inbox.heard.clear()
        silent = [a.id for a in unsettled if self._silence[a.id] > lease and not a.lapsed]
        self.driver.group.start_soon(self._record, silent, passed - self.interval if slept else 0)

    async def _record(self, silent: list[str], slept: float) -> None:
        try:
            async with self.driver.registry.transaction() as tx:
                await fleet.tick(tx)
                if slept:
                    text = f"the coordinator was asleep for {slept:,.0f} s, and verified nothing"
                    tx.log("slept", text, seconds=slept)
                for name in silent:
                    if name not in self.driver.hosts.inbox.heard:
                        await attempts.lapse(tx, name)
        except Exception as error:
            await self.driver.report("the tick", error)


def _clock() -> float:
    """Seconds that count through a suspend, and never step."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
