"""Baselines use the slots that real checks leave, and give them back."""

import anyio
import pytest

from radar_fleet.gate.checks.slots import Slots

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("need", "left"), [("shared", ["first", "second"]), ("alone", [])])
async def test_a_real_check_takes_only_the_room_that_it_needs(need, left):
    slots, running = Slots(lambda: 3), []

    async def baseline(name):
        async with slots.take("background"):
            running.append(name)
            try:
                await anyio.sleep_forever()
            finally:
                running.remove(name)

    async with anyio.create_task_group() as group:
        for name in ("first", "second", "third", "fourth"):
            group.start_soon(baseline, name)
        await anyio.wait_all_tasks_blocked()
        assert running == ["first", "second", "third"]
        async with slots.take(need):
            assert running == left
        group.cancel_scope.cancel()
