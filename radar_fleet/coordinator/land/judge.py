"""What the gate finds on a train's tip, and which of that is the train's own doing."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio
from anyio.to_thread import run_sync

from radar_fleet.coordinator.land.branches import Record
from radar_fleet.coordinator.verify.baseline import with_pinned
from radar_fleet.coordinator.verify.gate_commands import Gate, Job, Results, by_job, not_passing
from radar_fleet.gate.tampering.pristine import Guarded, guard
from radar_fleet.model import Purpose, Task
from radar_fleet.registry import landings
from radar_fleet.repo.train import Train, free_to_change


@dataclass
class Judgement:
    train: Train
    own: dict[Job, list[Task]]
    landed: dict[Job, list[Task]]
    check: Job | None
    reverts: dict[int, int]  # members, each with the landed task that it undoes
    results: Results = field(default_factory=dict)
    red_on_trunk: set[Job] = field(default_factory=set)
    pristine: list[Guarded] = field(default_factory=list)  # with trunk's tests put back

    @property
    def excused(self) -> set[Job]:
        return {job for job in self.red_on_trunk if job != self.check}

    @property
    def reds(self) -> Results:
        """Members' own commands come first."""
        excused = self.excused
        return {job: c for job, c in not_passing(self.results).items() if job not in excused}

    @property
    def is_green(self) -> bool:
        return not self.reds and all(guarded.held for guarded in self.pristine)

    @property
    def only_waits(self) -> bool:
        """Nothing is wrong but the project's check, which fails without this train too."""
        return bool(self.reds) and self.reds.keys() <= self.red_on_trunk

    def purpose(self, job: Job) -> Purpose:
        return "post-merge" if job in self.own else "check" if job == self.check else "recheck"

    def records(self) -> list[Record]:
        found: list[Record] = []
        for job, check in self.results.items():
            found += [(task, "post-merge", check) for task in self.own.get(job, [])]
            if job == self.check or job not in self.own:
                found.append((None, "check" if job == self.check else "recheck", check))
        return found + [(None, "pristine", guarded.check) for guarded in self.pristine]


async def judge(gate: Gate, train: Train, landed: Sequence[Task]) -> Judgement:
    reverts = await landings.reverted_by(gate.driver.registry, train.members)
    moves = train.tip != train.base
    standing = [task for task in landed if moves and task.id not in reverts.values()]
    check = gate.check if moves else None
    found = Judgement(train, by_job(train.members), by_job(standing), check, reverts)
    jobs = [*found.own, *filter(None, [check]), *found.landed]
    found.results = await gate.run(train.tip, jobs, train.cars[-1].tree, base=train.base)
    failed = [job for job, result in found.results.items() if result.result == "fail"]
    # A member's own command is never excused, and once one is red nothing else matters.
    if not any(job in found.own for job in failed):
        found.red_on_trunk = await gate.red_on(train.base, failed)
    if found.is_green and moves:
        found.pristine = await _with_trunks_tests(gate, found)
    return found


async def _with_trunks_tests(gate: Gate, found: Judgement) -> list[Guarded]:
    """A member could keep another's command green by weakening the tests that it runs."""
    train = found.train
    # Verification has put each member's own command through this against its own changes.
    proven = found.own if len(train.cars) == 1 else ()
    jobs = [job for job in found.results if job not in proven and job not in found.excused]
    if not jobs:
        return []
    checker, git = gate.driver.checker, gate.driver.git(gate.project)
    free = await run_sync(free_to_change, git, train)
    given = await with_pinned(gate.driver, gate.project, train.base, train.members)
    guarded: dict[Job, Guarded | None] = dict.fromkeys(jobs)

    async def run_one(job: Job) -> None:
        terms = (gate.project, given, train.tip, job.command, free)
        guarded[job] = await guard(checker, git, *terms, env=json.loads(job.env), setup=job.setup)

    async with anyio.create_task_group() as group:
        for job in jobs:
            group.start_soon(run_one, job)
    return [found for found in guarded.values() if found]
