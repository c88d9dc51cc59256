"""A fleet with hosts behind a real sshd, and ways to load it without timing that."""

import asyncio
import contextlib
import time

from radar_fleet.model import NewTask
from radar_fleet.operations.projects import choose_project
from radar_fleet.registry import tasks
from radar_fleet.session import open_session
from tests.support.fleet import Fleet
from tests.support.sshd import Pool

SLOTS = 8
ADDS_A_FILE = "echo $RADAR_TASK >$RADAR_TASK.txt"


@contextlib.contextmanager
def rig(root, agent, slots=SLOTS, **server):
    """The fleet and its one host, `build`. All else has its default, the sandbox too."""
    root.mkdir(exist_ok=True)
    with contextlib.closing(Fleet(root)) as fleet, contextlib.closing(Pool(root / "ssh")) as pool:
        host = pool.start("build", **server)
        fleet.configure(verify_slots=SLOTS, hosts={"build": host.settings(slots=slots)})
        fleet.agent("instant", agent)
        yield fleet, host


def open_tasks(fleet, count, accept):
    """`accept` is a command in which {} stands for the task's id."""

    async def store():
        async with open_session(fleet.home) as session:
            project = await choose_project(session, None, fleet.repo)
            async with session.registry.transaction() as tx:
                first = 1 + await tx.value("SELECT count(*) FROM tasks")
                names = (f"T{n}" for n in range(first, first + count))
                new = [NewTask(project.name, f"Add {n}", accept.replace("{}", n)) for n in names]
                await tasks.open_tasks(tx, new)

    asyncio.run(store())


def timed_run(fleet):
    """Seconds for the whole of `radar run`, from its start-up to its report."""
    began = time.perf_counter()
    fleet.run(timeout=3600)
    took = time.perf_counter() - began
    assert fleet.sql("SELECT count(*) FROM tasks WHERE landed ISNULL") == [(0,)]
    return took
