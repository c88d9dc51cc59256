"""Dispatching: the lease, the fence and the incarnation are committed before the launch."""

import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.coordinator.dispatch import budget, ladder
from radar_fleet.coordinator.dispatch.placement import (
    PAUSED,
    STUCK,
    Board,
    EarlierStarts,
    HostState,
    Place,
    Wait,
)
from radar_fleet.coordinator.jobs import Jobs
from radar_fleet.coordinator.lost_work import without_lost_work
from radar_fleet.coordinator.patience import Patience
from radar_fleet.errors import GitError, RadarError, Refused
from radar_fleet.model import Attempt, Job, State, Task, holds, task_name
from radar_fleet.registry import attempts, fleet, pauses, tasks
from radar_fleet.registry.attempts import Plan
from radar_fleet.repo.merge import Rebased, rebase, with_files
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session

_PAGE = 200


class FleetState(NamedTuple):
    """What the links to the hosts know."""

    hosts: Mapping[str, HostState]
    in_transit: Collection[str]  # attempts whose repository or work is crossing a link
    unfetched: Collection[str]  # attempts that have ended, and whose work could not be fetched yet


class Choice(NamedTuple):
    """What a person asks for when dispatching by hand."""

    who: str = "radar"
    agent: str | None = None
    host: str | None = None
    changed: str | None = None


class Dispatcher:
    def __init__(
        self, session: Session, jobs: Jobs, known_base: Callable[[Project], str | None]
    ) -> None:
        """`known_base` never waits. While it has no answer, the project's tasks are passed over."""
        self.tasks_wait = False  # for a slot, a limit's reset or a host that may come back
        self._session = session
        self._db = session.registry
        self._jobs = jobs
        self._known_base = known_base
        self._starts = EarlierStarts()

    async def fill_slots(
        self, state: Callable[[], FleetState], patience: Patience
    ) -> list[Attempt]:
        """Give every task that can start to an attempt, which is then for the caller to launch."""
        unsettled = await attempts.unsettled(self._db)
        board = await self._board(state(), unsettled, patience)
        self.tasks_wait = board.slot_will_free() and not board.free_slots()
        if self.tasks_wait:
            return []
        projects, locks = await self._session.projects(), await tasks.held_locks(self._db)
        lost = [a for a in unsettled if a.is_lost and a.id not in state().in_transit]
        planned: list[tuple[Task, Plan]] = []
        stuck: list[tuple[Task, Wait]] = []
        async for task, rivals in self._in_line(lost, board.free_slots()):
            project = projects[task.project]
            history = await attempts.of_task(self._db, task.id) if task.fence else []
            found = _locked_out(task, locks) or board.place(task, project, history)
            if isinstance(found, Wait):
                if found.until:
                    self._jobs.wake_at(found.until)
                self.tasks_wait |= found.kind <= PAUSED
                stuck += [(task, found)] if found.kind > PAUSED else []
            elif (base := self._known_base(project)) and (start := await self._try(task, base)):
                plan = self._plan(task, history, found, base, start)
                planned.append((task, plan._replace(allowance=board.take(found, project, rivals))))
                locks.update(dict.fromkeys(task.exclusive, task.id))
                if not board.free_slots():
                    break
        await self._say_why(stuck)
        return await self._commit(planned, board, "radar") if planned else []

    async def refuse_unless_ready(self, number: int, choice: Choice) -> Task:
        budget.check_measurable(self._session.config)
        async with self._db.transaction() as tx:
            await fleet.obey_latch(tx, starting=True)
            task = await tasks.get(tx, number)
            await attempts.check_can_start(tx, task)
            history = await attempts.of_task(tx, number)
            if history and history[-1].charged and not (choice.changed or task.change):
                cause = f"The last attempt at {task.name} failed, and a retry records what changed."
                raise Refused(cause, "Say what with --changed TEXT.", task=number)
        return task

    async def start_one(self, task: Task, choice: Choice, base: str, state: FleetState) -> Attempt:
        """A person's dispatch: whatever a run would wait for is refused, and named."""
        project = await self._session.project(task.project)
        history = await attempts.of_task(self._db, task.id)
        board = await self._board(state, await attempts.unsettled(self._db), Patience(0, 0))
        found = _locked_out(task, await tasks.held_locks(self._db))
        place = found or board.place(task, project, history, choice.agent, choice.host)
        if isinstance(place, Wait):
            fix = f"Run `{place.fix}`." if place.fix else "`radar run` waits for that by itself."
            raise Refused(f"{task.name} cannot start: {place.reason}", fix, task=task.id)
        if start := await self._starting_point(task, base):
            told = task._replace(change="; ".join(filter(None, (task.change, choice.changed))))
            plan = self._plan(told, history, place, base, start)
            plan = plan._replace(
                allowance=board.take(place, project, board.free_slots()),
                change=plan.change or choice.changed,
            )
            for attempt in await self._commit([(task, plan)], board, choice.who):
                return attempt
        cause = f"{task.name} changed while it was being dispatched."
        raise RadarError(cause, f"See `radar task show {task.name}`.")

    async def _board(
        self, state: FleetState, unsettled: Sequence[Attempt], patience: Patience
    ) -> Board:
        config = self._session.config
        purses = await budget.purses(self._db, config)
        if any(purse.spent for purse in purses.values()):
            async with self._db.transaction() as tx:
                await budget.enforce(tx, config)
        hosts = {name: state.hosts.get(name, HostState()) for name in config.hosts}
        at_work = [attempt for attempt in unsettled if attempt.id not in state.unfetched]
        paused = await pauses.active(self._db)
        return Board(config, hosts, at_work, paused, purses, self._starts, patience, time.time())

    async def _in_line(self, lost: list[Attempt], wanted: int) -> AsyncIterator[tuple[Task, int]]:
        """Tasks that may start, most urgent first, each with how many are known to be in line."""
        for attempt in lost:
            yield await tasks.get(self._db, attempt.task), 1
        offset, size = 0, max(wanted, 1)
        while page := await tasks.ready(self._db, size, offset):
            for index, task in enumerate(page):
                yield task, len(page) - index
            if len(page) < size:
                return
            offset, size = offset + size, _PAGE

    async def _try(self, task: Task, base: str) -> Rebased | None:
        """Trouble with one task's earlier work becomes a job of its own, and holds up no other."""
        job = Job("carry over", task.name)
        if not self._jobs.is_failing(job):
            try:
                return await self._starting_point(task, base)
            except (GitError, OSError):
                self._jobs.start(job, partial(self._try_again, task.id, base))
        return None

    async def _try_again(self, number: int, base: str) -> None:
        if not (task := await tasks.get(self._db, number)).finished:
            await self._starting_point(task, base)
        self._jobs.wake()

    async def _starting_point(self, task: Task, base: str) -> Rebased | None:
        """`base` with the task's earlier work and its pinned files. None if that work is gone."""
        git = store_of(self._session.config, await self._session.project(task.project))
        start = Rebased(base, [])
        if task.commit_id:
            try:
                start = await run_sync(rebase, git, task.commit_id, base)
            except GitError:
                if await without_lost_work(self._db, git, [task]):
                    raise
                return None
        if files := await tasks.pinned_files(self._db, task.id):
            pinned = await run_sync(partial(with_files, git, start.commit, files, parent=base))
            return start._replace(commit=pinned)
        return start

    def _plan(
        self, task: Task, history: Sequence[Attempt], at: Place, base: str, start: Rebased
    ) -> Plan:
        return Plan(
            *at,
            base=base,
            start=start.commit,
            model=ladder.model_for(self._session.config, task, at.agent, history),
            conflicts=start.conflicts,
            resumes=ladder.session_to_resume(task, history, *at),
            change="; ".join(ladder.what_changes(task, history, *at, base)) or None,
        )

    async def _say_why(self, stuck: Sequence[tuple[Task, Wait]]) -> None:
        news = [
            (task.id, *why)
            for task, wait in stuck
            if task.state is State.OPEN and (task.hold, task.reason) != (why := _recorded(wait))
        ]
        if news:
            async with self._db.transaction() as tx:
                await tasks.say_why_stuck(tx, news)

    async def _commit(
        self, planned: Sequence[tuple[Task, Plan]], board: Board, who: str
    ) -> list[Attempt]:
        """Anything that changed since the plans were made is an event, so it gets another pass."""
        async with self._db.transaction() as tx:
            if await fleet.latch(tx) or set(await pauses.active(tx)) - set(board.pauses):
                return []
            started = [
                await attempts.start(tx, task, plan, who)
                for task, plan in planned
                if task == await tasks.get(tx, task.id) and await attempts.may_start(tx, task)
            ]
        return list(filter(None, started))


def _locked_out(task: Task, locks: Mapping[str, int]) -> Wait | None:
    for lock in task.exclusive:
        if locks.get(lock, task.id) != task.id:
            # The holder keeps the run going for as long as it can move itself.
            return Wait(STUCK, f"{task_name(locks[lock])} holds the lock {lock}.")
    return None


def _recorded(wait: Wait) -> tuple[holds.Hold | None, str | None]:
    """A hold if the user can do something about the wait, and otherwise just its reason."""
    if wait.fix:
        return holds.CannotStart(wait.reason, wait.fix, wait.is_reported), None
    return None, wait.reason
