"""The work of a view, counted in steps of SQLite's machine, against the size of the history."""

import pytest

from radar_fleet.session import open_session
from radar_fleet.views.status import status
from radar_fleet.views.story import task_story
from radar_fleet.views.task_objects import list_tasks
from radar_fleet.views.timeline import BARS, timeline
from tests.support import history

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    made = {tasks: tmp_path_factory.mktemp("home") for tasks in (400, 4000)}
    for tasks, home in made.items():
        history.fill(home, tasks, events=10 * tasks)
    return list(made.values())


async def steps_of(home, view):
    steps = []
    async with open_session(home) as session:
        await session.registry._connection.set_progress_handler(lambda: steps.append(1), 10)
        await view(session)
    return len(steps)


@pytest.mark.parametrize(
    "view",
    [
        lambda session: status(session, 4),
        lambda session: task_story(session.registry, 18),
        lambda session: list_tasks(session.registry, limit=20, recent=True),
    ],
    ids=["status", "story", "page of tasks"],
)
async def test_ten_times_the_history_is_no_more_work(homes, view):
    small, large = [await steps_of(home, view) for home in homes]
    assert 0 < large < 1.5 * small


async def test_a_crowded_timeline_is_bounded_and_holds_every_attempt(homes):
    async with open_session(homes[1]) as session:
        drawn = await timeline(session.registry, 0)
        attempts = await session.registry.value("SELECT count(*) FROM attempts")
    bars = [bar for lane in drawn["lanes"] for bar in lane["bars"]]
    assert len(bars) < 2 * BARS < attempts == sum(bar["attempts"] for bar in bars)
