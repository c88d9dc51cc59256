"""What happens between two of the coordinator's reads, or while one of its jobs waits."""

import time

import anyio
import pytest
from tenacity import wait_fixed

from radar_fleet.coordinator import jobs
from radar_fleet.coordinator.dispatch.dispatch import FleetState
from radar_fleet.coordinator.dispatch.placement import HostState
from radar_fleet.coordinator.patience import Patience
from radar_fleet.coordinator.pipeline import open_pipeline
from radar_fleet.errors import Outage
from radar_fleet.model import FREE_RETRIES, Job, Pause, Resource, State
from radar_fleet.protocol import bare_ending
from radar_fleet.registry import attempts, keeper_events, pauses, tasks

pytestmark = pytest.mark.anyio


async def test_new_work_does_not_sit_out_the_wait_of_a_failed_landing(yard, monkeypatch):
    monkeypatch.setattr(jobs, "_WAIT", wait_fixed(3600))
    task = await yard.open("test -e new")
    await yard.claim(await yard.start(task), {"new": ""})
    landed = anyio.Event()

    async with open_pipeline(yard.session) as steps:

        async def land():
            if (await yard.task(task)).state is not State.VERIFIED:
                raise Outage("Another task's command cannot reach its index.")
            landed.set()

        steps.jobs.start(Job("land", "shop"), land)
        with anyio.fail_after(60):
            while not steps.jobs.is_failing(Job("land", "shop")):
                await anyio.sleep(0.01)
            await steps.verify(task)
            await landed.wait()


async def test_the_run_takes_up_settings_that_a_view_has_reloaded_first(yard):
    yard.session.config.file.write_text('sandbox = "off"\nverify_slots = 7\n')
    yard.session.reload_config()
    await yard.steps.follow_config()
    assert yard.steps.checker.config.verify_slots == 7


async def test_nothing_starts_on_an_agent_that_was_paused_while_the_plan_was_made(
    yard, monkeypatch
):
    await yard.open("test -e new")
    await yard.base()
    yard.settings(agent_order=("claude",))
    facts = {"agents": ["claude"], "memory_free": 1 << 40, "disk_free": 1 << 40}
    state = FleetState({"local": HostState(facts, time.time())}, (), ())
    ready = tasks.ready

    async def after_a_usage_limit(*arguments):
        async with yard.db.transaction() as tx:
            await pauses.pause(tx, Pause(Resource("claude"), "usage_limit", "", None, tx.now, None))
        return await ready(*arguments)

    monkeypatch.setattr(tasks, "ready", after_a_usage_limit)
    assert await yard.steps.dispatcher.fill_slots(lambda: state, Patience(0, 0)) == []
    assert await attempts.unsettled(yard.db) == []


@pytest.mark.parametrize(("works_between", "state"), [(False, State.OPEN), (True, State.BLOCKED)])
async def test_a_providers_outage_blocks_a_task_only_if_it_meets_that_task_alone(
    yard, works_between, state
):
    task = await yard.open("test -e new")
    for _ in range(FREE_RETRIES):
        attempt = await yard.start(task)
        event = {"attempt": attempt.id, "incarnation": attempt.incarnation, "at": time.time()}
        event |= {"fence": attempt.fence, "seq": 1, "kind": "started", "data": {}}
        ended = event | {"seq": 2, "kind": "ended", "data": bare_ending("outage", "Overloaded")}
        async with yard.db.transaction() as tx:
            await keeper_events.take(tx, [event])
            await yard.steps.inbox._settle(tx, await attempts.get(tx, attempt.id), ended, None)
            if works_between:
                await pauses.lift_all(tx)
    assert await yard.fates(task) == [(state, 0)]
