"""What the gate finds on a train's tip, and which of that is the train's own doing."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio
from anyio.to_thread import run_sync

from radar_fleet.coordinator.land.branches import Record
from radar_fleet.coordinator.verify.baseline import with_pinned
from radar_fleet.coordinator.verify.gate_commands import (
    Gate,
    GateCommand,
    Results,
    by_command,
    not_passing,
)
from radar_fleet.coordinator.verify.verdicts import is_unexplained
from radar_fleet.gate.tampering.pristine import Guarded, guard
from radar_fleet.model import Purpose, Task
from radar_fleet.registry import landings
from radar_fleet.registry.database import Reader
from radar_fleet.repo.train import Train, free_to_change


@dataclass
class Judgement:
    train: Train
    own: dict[GateCommand, list[Task]]
    landed: dict[GateCommand, list[Task]]
    check: GateCommand | None
    reverts: dict[int, int]  # members, each with the landed task that it undoes
    results: Results = field(default_factory=dict)
    red_on_trunk: set[GateCommand] = field(default_factory=set)
    set_up_only_on_trunk: set[GateCommand] = field(default_factory=set)
    pristine: list[Guarded] = field(default_factory=list)  # with trunk's tests put back

    @property
    def excused(self) -> set[GateCommand]:
        return {command for command in self.red_on_trunk if command != self.check}

    @property
    def reds(self) -> Results:
        """Members' own commands come first."""
        failed, excused = not_passing(self.results), self.excused
        return {command: check for command, check in failed.items() if command not in excused}

    @property
    def is_green(self) -> bool:
        return not self.reds and all(guarded.held for guarded in self.pristine)

    @property
    def only_waits(self) -> bool:
        """Nothing is wrong but the project's check, which fails without this train too."""
        return bool(self.reds) and self.reds.keys() <= self.red_on_trunk

    def purpose(self, command: GateCommand) -> Purpose:
        if command in self.own:
            return "post-merge"
        return "check" if command == self.check else "recheck"

    def records(self) -> list[Record]:
        found: list[Record] = []
        for command, check in self.results.items():
            found += [(task, "post-merge", check) for task in self.own.get(command, [])]
            if command == self.check or command not in self.own:
                found.append((None, "check" if command == self.check else "recheck", check))
        return found + [(None, "pristine", guarded.check) for guarded in self.pristine]


async def judge(db: Reader, gate: Gate, train: Train, landed: Sequence[Task]) -> Judgement:
    reverts = await landings.reverted_by(db, train.members)
    moves = train.tip != train.base
    standing = [task for task in landed if moves and task.id not in reverts.values()]
    check = gate.check if moves else None
    found = Judgement(train, by_command(train.members), by_command(standing), check, reverts)
    commands = [*found.own, *filter(None, [check]), *found.landed]
    found.results = await gate.run(train.tip, commands, base=train.base)
    failed = [command for command, result in found.results.items() if result.result == "fail"]
    # A member's own command is never excused, and once one is red nothing else matters.
    if not any(command in found.own for command in failed):
        on_trunk = await gate.run(train.base, failed)
        found.red_on_trunk = {each for each, check in on_trunk.items() if check.result == "fail"}
        # Nobody can be blamed for a red until it is known how trunk itself fares.
        found.results |= {each: c for each, c in on_trunk.items() if c.result == "error"}
    if len(train.cars) == 1 and moves:
        unexplained = [each for each, check in found.results.items() if is_unexplained(check)]
        on_trunk = await gate.run(train.base, unexplained[:1])
        found.set_up_only_on_trunk = {each for each, c in on_trunk.items() if not c.trouble}
    if found.is_green and moves:
        found.pristine = await _with_trunks_tests(db, gate, found)
    return found


async def _with_trunks_tests(db: Reader, gate: Gate, found: Judgement) -> list[Guarded]:
    """A member could keep another's command green by weakening the tests that it runs."""
    train = found.train
    # Verification has put each member's own command through this against its own changes.
    proven = found.own if len(train.cars) == 1 else ()
    skipped = {*proven, *found.excused}
    commands = [command for command in found.results if command not in skipped]
    if not commands:
        return []
    checker, git = gate.checker, gate.git
    free = await run_sync(free_to_change, git, train)
    given = await with_pinned(db, git, train.base, train.members)
    guarded: dict[GateCommand, Guarded | None] = dict.fromkeys(commands)

    async def run_one(command: GateCommand) -> None:
        terms = (gate.project, given, train.tip, command.script, free)
        guarded[command] = await guard(
            checker, git, *terms, env=json.loads(command.env), setup=command.setup
        )

    async with anyio.create_task_group() as group:
        for command in commands:
            group.start_soon(run_one, command)
    return [found for found in guarded.values() if found]
