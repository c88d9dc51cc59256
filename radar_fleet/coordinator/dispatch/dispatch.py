"""Dispatching: the lease, the fence and the incarnation are committed before the launch."""

from collections.abc import AsyncIterator, Sequence

from anyio import to_thread

from radar_fleet.config import Project
from radar_fleet.coordinator.chores.disk_space import is_for_want_of_room
from radar_fleet.coordinator.dispatch import budget, ladder
from radar_fleet.coordinator.dispatch.placement import PAUSED, STUCK, Board, Place, Wait
from radar_fleet.coordinator.driver import Driver
from radar_fleet.coordinator.land.branches import Paused, current_base
from radar_fleet.coordinator.verify import baseline
from radar_fleet.errors import GitError, RadarError, Refused
from radar_fleet.model import Attempt, State, Task, task_name
from radar_fleet.registry import attempts, fleet, pauses, tasks, work
from radar_fleet.registry.attempts import Plan
from radar_fleet.repo.merge import Rebased, rebase, with_files

_PAGE = 200


async def fill_slots(driver: Driver, unsettled: Sequence[Attempt]) -> bool:
    """Start every task that can start. Returns whether others are worth waiting for."""
    driver.hosts.tend(name for name, host in driver.config.hosts.items() if not host.drain)
    board = await _board(driver, unsettled)
    will_free = driver.hosts.connecting or any(a.host in driver.hosts.up for a in unsettled)
    if will_free and not board.free_slots():
        return True
    projects = await driver.session.projects()
    locks = await tasks.held_locks(driver.registry)
    bases: dict[str, str | Wait] = {}
    planned: list[tuple[Task, Plan]] = []
    stuck: list[tuple[Task, Wait]] = []
    worth_waiting = False

    async for task, rivals in _candidates(driver, unsettled, board.free_slots()):
        project = projects[task.project]
        history = await attempts.of_task(driver.registry, task.id) if task.fence else []
        held = _locked_out(task, locks) or _awaits_work(driver, history)
        found = held or board.place(task, project, history)
        if isinstance(found, Place) and project.name not in bases:
            try:
                bases[project.name] = await _base(driver, project)
            except Paused:
                break  # the pause is an event, so the next pass goes on with the other projects
        base = found if isinstance(found, Wait) else bases[project.name]
        if isinstance(base, Wait):
            if base.until:
                driver.wake_at(base.until)
            worth_waiting |= base.kind <= PAUSED
            if base.kind > PAUSED and task.state is State.OPEN and task.reason != base.reason:
                stuck.append((task, base))
            continue
        assert isinstance(found, Place)
        plan = await _plan(driver, task, project, history, found, base)
        if plan:
            planned.append((task, plan._replace(allowance=board.take(found, project, rivals))))
            locks.update(dict.fromkeys(task.exclusive, task.id))
        if not board.free_slots():
            break

    if planned or stuck:
        for task, attempt in await _commit(driver, planned, stuck):
            driver.hosts.send(attempt)
            if attempt.fence == 1:
                baseline.start(driver, task, attempt.base)
    return worth_waiting


async def dispatch_one(
    driver: Driver, number: int, who: str, agent: str | None, host: str | None, changed: str | None
) -> Attempt:
    """A person's dispatch: whatever a run would wait for is refused, and named."""
    registry = driver.registry
    budget.check_measurable(driver.config)
    async with registry.transaction() as tx:
        await fleet.obey_latch(tx, starting=True)
        task = await tasks.get(tx, number)
        await attempts.check_can_start(tx, task)
        history = await attempts.of_task(tx, number)
        if history and history[-1].charged and not (changed or task.change):
            cause = f"The last attempt at {task.name} failed, and a retry records what changed."
            raise Refused(cause, "Say what with --changed TEXT.", task=number)
    project = await driver.session.project(task.project)
    await driver.hosts.reach([host] if host else project.hosts or driver.config.hosts)
    base = await current_base(driver, project)
    async with driver.alone("dispatch"):
        board = await _board(driver, await attempts.unsettled(registry))
        locks = await tasks.held_locks(registry)
        held = _locked_out(task, locks) or _awaits_work(driver, history)
        found = held or board.place(task, project, history, agent, host)
        if isinstance(found, Wait):
            fix = f"Run `{found.fix}`." if found.fix else "`radar run` waits for that by itself."
            raise Refused(f"{task.name} cannot start: {found.reason}", fix, task=number)
        told = task._replace(change="; ".join(filter(None, (task.change, changed))) or None)
        plan = await _plan(driver, told, project, history, found, base)
        if plan:
            allowance = board.take(found, project, board.free_slots())
            plan = plan._replace(allowance=allowance, change=plan.change or changed)
        started = await _commit(driver, [(task, plan)] if plan else [], [], who)
    if not started:
        cause = f"{task.name} changed while it was being dispatched."
        raise RadarError(cause, f"See `radar task show {task.name}`.")
    attempt = started[0][1]
    if connection := driver.hosts.up.get(attempt.host):
        await driver.hosts.launch(connection.link, attempt)
    return attempt


async def _base(driver: Driver, project: Project) -> str | Wait:
    """A repository that cannot be read rests by itself, and holds up no other project."""
    key = ("reading", project.name)
    troubles: dict[str, Wait] = driver.keep("unreadable projects", dict)
    if key not in driver.retry_at:
        try:
            base = await current_base(driver, project)
        except (GitError, OSError) as error:
            if is_for_want_of_room(error, project.path):
                raise
            driver.rest(key)
            troubles[project.name] = Wait(STUCK, str(error), "radar doctor")
        else:
            driver.failures.pop(key, None)
            return base
    return troubles[project.name]


async def _board(driver: Driver, unsettled: Sequence[Attempt]) -> Board:
    purses = {}
    for name, agent in driver.config.agents.items():
        if purse := await budget.purse(driver.registry, agent):
            purses[name] = purse
            if purse.spent:
                async with driver.registry.transaction() as tx:
                    await budget.enforce(tx, driver.config, name)
    return Board(driver, unsettled, await pauses.active(driver.registry), purses)


async def _candidates(
    driver: Driver, unsettled: Sequence[Attempt], wanted: int
) -> AsyncIterator[tuple[Task, int]]:
    """Tasks that may start, most urgent first, each with how many are known to be in line."""
    for attempt in unsettled:
        is_lost = attempt.lapsed and attempt.id not in driver.hosts.in_transit()
        if attempt.state == "live" and is_lost and not attempt.stop:
            yield await tasks.get(driver.registry, attempt.task), 1
    offset, size = 0, max(wanted, 1)
    while page := await tasks.ready(driver.registry, size, offset):
        for index, task in enumerate(page):
            yield task, len(page) - index
        if len(page) < size:
            return
        offset, size = offset + size, _PAGE


def _locked_out(task: Task, locks: dict[str, int]) -> Wait | None:
    for lock in task.exclusive:
        if locks.get(lock, task.id) != task.id:
            # The holder keeps the run going for as long as it can move itself.
            return Wait(STUCK, f"{task_name(locks[lock])} holds the lock {lock}.")
    return None


def _awaits_work(driver: Driver, history: Sequence[Attempt]) -> Wait | None:
    """The next attempt starts from what a cancel or an edit cut short, if its host can tell."""
    for last in history[-1:]:
        in_reach = last.host in driver.hosts.up or last.host in driver.hosts.connecting
        if last.state == "fenced" and last.stop == "cancel" and in_reach and not last.lapsed:
            return Wait(PAUSED, f"{last.id} is still saving its work.")
    return None


async def _plan(
    driver: Driver, task: Task, project: Project, history: Sequence[Attempt], at: Place, base: str
) -> Plan | None:
    """None if the task's earlier work cannot be read, which blocks it."""
    git = driver.git(project)
    start = Rebased(base, [])
    try:
        if task.commit_id:
            start = await to_thread.run_sync(rebase, git, task.commit_id, base)
        if files := await tasks.pinned_files(driver.registry, task.id):
            pinned = await to_thread.run_sync(
                lambda: with_files(git, start.commit, files, parent=base)
            )
            start = start._replace(commit=pinned)
    except GitError as error:
        if driver.failures["dispatch"] < 2 or is_for_want_of_room(error, project.path):
            raise
        async with driver.registry.transaction() as tx:
            if current := await tasks.unchanged(tx, task):
                await attempts.fence_off(tx, current, "fence")
                current = await tasks.update(tx, current, commit_id=None)
                await work.block(tx, current, f"Its earlier work cannot be used: {error.cause}")
        return None
    return Plan(
        *at,
        base=base,
        start=start.commit,
        model=ladder.model_for(driver.config, task, at.agent, history),
        conflicts=start.conflicts,
        resumes=ladder.session_to_resume(task, history, *at),
        change="; ".join(ladder.what_changes(task, history, *at, base)) or None,
    )


async def _commit(
    driver: Driver,
    planned: Sequence[tuple[Task, Plan]],
    stuck: Sequence[tuple[Task, Wait]],
    who: str = "radar",
) -> list[tuple[Task, Attempt]]:
    started = []
    async with driver.registry.transaction() as tx:
        await tx.execute_many(
            "UPDATE tasks SET reason = ?, fix = ?, updated_at = ? WHERE id = ? AND state = 'open'",
            ((wait.reason, wait.fix, tx.now, task.id) for task, wait in stuck),
        )
        if await fleet.latch(tx):
            return []
        current = await tasks.by_id(tx, [task.id for task, _ in planned])
        for seen, plan in planned:
            task = current[seen.id]
            # Anything that changed since the plan was made is an event, so it gets another pass.
            if task == seen and await attempts.may_start(tx, task):
                started.append((task, await attempts.start(tx, task, plan, who)))
    return started
