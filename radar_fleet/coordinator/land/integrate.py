"""Landing the work that has passed, a train at a time."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from anyio.to_thread import run_sync

from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.coordinator.land import blame, next_train
from radar_fleet.coordinator.land.branches import Branches, Line
from radar_fleet.coordinator.land.judge import Judgement, judge
from radar_fleet.coordinator.lost_work import without_lost_work
from radar_fleet.coordinator.verify.gate_commands import Gate, command_of, rechecked
from radar_fleet.coordinator.verify.user_filters import turn_back_outdated
from radar_fleet.errors import Outage, ProjectPaused
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.model import Task
from radar_fleet.registry import fleet, landings
from radar_fleet.registry.database import Registry
from radar_fleet.repo import train as trains
from radar_fleet.repo.signing import CannotSign
from radar_fleet.repo.train import Train
from radar_fleet.session import Session

_RED_TRUNK_STANDS = 600.0  # seconds: what made it red may have been outside the repository


class Integrator:
    def __init__(self, session: Session, jobs: Jobs, checker: Checker, branches: Branches) -> None:
        self._session = session
        self._jobs = jobs
        self._checker = checker
        self._branches = branches
        self._waiting: dict[str, _Waiting] = defaultdict(_Waiting)

    async def land(self, name: str, only: Collection[int] | None = None) -> None:
        """Land all that can land, and publish it. Raises `Outage` if some could not be checked."""
        db, project = self._session.registry, await self._session.project(name)
        line, waiting = self._branches.of(project), self._waiting[name]
        outages: dict[int, Outage] = {}

        async def may_land() -> list[Task]:
            found = await next_train.passengers(db, project, only)
            return [task for task in found if task.id not in outages]

        with suppress(ProjectPaused):
            moved = True
            while moved and (ready := await may_land()):
                waiting.keep_if((await line.take_in(), project))
                if not (new := waiting.new(ready)):
                    break
                if only is None:
                    await next_train.wait_for_company(db, self._jobs, project, new[0])
                    ready = await may_land()
                gate = Gate(self._checker, line.trunk.store, project)
                departure = _Departure(db, line, gate, waiting, await rechecked(db, project))
                # Those that wait ride along, as two tasks may be needed to turn trunk green.
                ready.sort(key=lambda task: task.record in waiting.records)
                await departure.send(ready[: next_train.LONGEST])
                moved = departure.moved
                outages |= departure.outages
            await line.publish()
        for outage in outages.values():
            raise outage


class _Waiting:
    """The passes that were tried on a red trunk, and did not turn it green."""

    def __init__(self) -> None:
        self.records: set[int | None] = set()
        self._on: object = None
        self._since = 0.0

    def keep_if(self, on: object) -> None:
        if on != self._on or time.monotonic() > self._since + _RED_TRUNK_STANDS:
            self.records, self._on, self._since = set(), on, time.monotonic()

    def new(self, tasks: Sequence[Task]) -> list[Task]:
        return [task for task in tasks if task.record not in self.records]


class _Departure:
    """One train, and the parts that it is split into if it is red."""

    def __init__(
        self, db: Registry, line: Line, gate: Gate, waiting: _Waiting, landed: list[Task]
    ) -> None:
        self.db = db
        self.line = line
        self.gate = gate
        self.project = gate.project
        self.waiting = waiting
        self.landed = landed  # grows, so that no part lands by breaking an earlier one
        self.moved = False  # something changed, so another train may get further
        self.outages: dict[int, Outage] = {}  # by the task that could not be checked

    async def send(self, tasks: Sequence[Task]) -> None:
        train = await self._build(tasks)
        if await turn_back_outdated(self.db, self.gate.git, train):
            self.moved = True
            return
        if not (suspects := self.waiting.new(train.members)):
            return
        judgement = await judge(self.db, self.gate, train, self.landed)
        if judgement.is_green:
            await self._land(train, judgement)
        elif len(train.cars) == 1:
            await self._settle(train, judgement)
        else:
            half = len(suspects) // 2
            for part in filter(None, (suspects[:half], suspects[half:])):
                # Each part waited for the one before, and a task can be cancelled meanwhile.
                only = [task.id for task in part]
                await self.send(await next_train.passengers(self.db, self.project, only))

    async def _build(self, tasks: Sequence[Task]) -> Train:
        db, trunk = self.db, self.line.trunk
        base = await self.line.take_in()
        reserved = await landings.reserved_paths(db, self.project.name)
        whole = await without_lost_work(db, trunk.store, tasks)
        self.moved |= len(whole) < len(tasks)
        terms = (base, whole, reserved, await fleet.fleet_id(db))
        try:
            train = await run_sync(trains.build, trunk.store, trunk.identity, *terms)
        except CannotSign as error:
            raise await self.line.cannot_sign(error) from None
        for task, paths in train.conflicts:
            await blame.conflict(db, task, paths)
            self.moved = True
        for task, first in train.held:
            await blame.give_way(db, task, first)
        for car in train.cars:
            if car.task.base == car.parent or car.commit == car.parent:
                self.gate.remember(command_of(car.task), await landings.pass_of(db, car.task))
        return train

    async def _land(self, train: Train, judgement: Judgement) -> None:
        self.moved = True
        db, git = self.db, self.line.trunk.store
        if reserved := await landings.reserved_paths(db, self.project.name):
            for task in train.members:
                if await run_sync(trains.goes_first, git, task, reserved):
                    return
        members = [(car.task, car.commit) for car in train.cars]
        if not await self.line.land(train.base, train.tip, members, judgement.records()):
            return
        await blame.excuse(db, judgement)
        if self.project.recheck:
            self.landed += [task for task in train.members if task.id not in judgement.reverts]
        self.landed = [task for task in self.landed if task.id not in judgement.reverts.values()]
        await self.line.publish()

    async def _settle(self, train: Train, judgement: Judgement) -> None:
        (task,) = train.members
        db = self.db
        await blame.excuse(db, judgement)
        self.moved = True
        if await self.line.take_in() != train.base:
            return  # nobody is blamed for how it fares on a trunk that is gone
        if judgement.only_waits:
            self.waiting.records.add(task.record)
            await blame.wait_for_green(db, task, judgement)
        elif error := await blame.lone_member(db, task, judgement):
            self.outages[task.id] = error
