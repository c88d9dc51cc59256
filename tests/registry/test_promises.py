"""Whatever is done to the registry, in whatever order, three promises hold.

A claim is not evidence; a task has one owner; attempts are bounded and faults cost none.
The machine keeps its own account of passes and charges, and acts on stale readings on purpose.
"""

import asyncio
import contextlib
import sqlite3
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from radar_fleet.errors import Refused
from radar_fleet.model import ROUND, Check, NewTask, State
from radar_fleet.registry import (
    attempts,
    decisions,
    endings,
    fleet,
    keeper_events,
    landings,
    tasks,
    work,
)
from radar_fleet.registry.database import open_registry

TASKS = st.sampled_from([1, 1, 2, 3])
OUTCOMES = st.sampled_from(
    ["finished"] * 3 + ["crashed", "deadline", "stopped", "question", "fault"]
)
MEDDLING = st.sampled_from(
    [
        "UPDATE tasks SET state = 'done' WHERE id = ?",
        "UPDATE tasks SET state = 'verified', record = (SELECT max(id) FROM verifications"
        " WHERE result = 'fail') WHERE id = ?",
        "UPDATE tasks SET state = 'done', override = 'unrecorded' WHERE id = ?",
        "UPDATE tasks SET landed = 'forged' WHERE id = ? AND record ISNULL",
        "UPDATE tasks SET commit_id = 'forged' WHERE id = ? AND record NOTNULL",
        "UPDATE tasks SET accept = 'true' WHERE id = ?",
        "UPDATE tasks SET fence = fence - 1 WHERE id = ?",
        "UPDATE tasks SET round = round + 1 WHERE id = ?",
        "UPDATE attempts SET charged = 0 WHERE task = ?",
        "UPDATE attempts SET state = 'live' WHERE task = ?",
        "DELETE FROM attempts WHERE task = ?",
    ]
)
reached = Counter()


class Registry(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.runner, self.stack = asyncio.Runner(), contextlib.AsyncExitStack()
        self.db = self.runner.run(
            self.stack.enter_async_context(open_registry(Path(self.folder.name)))
        )
        self.passes = set()  # of task, commit, command and version
        self.seen = []  # claimed tasks as a slow check read them
        self.fences = Counter()
        self.act(self._open)

    async def _open(self, tx):
        await fleet.save_project(tx, "shop", Path("/shop"), "main")
        new = NewTask("shop", "A goal", "check")
        await tasks.open_tasks(tx, [new, new, new._replace(after=(1,))])

    def teardown(self):
        self.runner.run(self.stack.aclose())
        self.runner.close()
        self.folder.cleanup()

    def act(self, action, task=None):
        async def in_transaction():
            before = await self._refusals()
            try:
                async with self.db.transaction() as tx:
                    return await action(tx, *([await tasks.get(tx, task)] if task else []))
            except Refused:
                assert await self._refusals() == before + 1

        return self.runner.run(in_transaction())

    async def _refusals(self):
        return await self.db.value("SELECT count(*) FROM events WHERE kind = 'refused'")

    def read(self, function, *args):
        return self.runner.run(function(self.db, *args))

    @rule(task=TASKS)
    def dispatch(self, task):
        plan = attempts.Plan("agent", "host", "base", "base", change="again")
        self.act(lambda tx, task: attempts.start(tx, task, plan), task)

    @rule(task=TASKS)
    def replace_a_silent_attempt(self, task):
        if attempt := self.read(attempts.live, task):
            self.act(lambda tx: attempts.lapse(tx, attempt.id))
            self.dispatch(task)

    @rule(task=TASKS)
    def end_after_being_replaced(self, task):
        self.dispatch(task)
        self.replace_a_silent_attempt(task)
        self.end(task, 1, "finished", True)

    @rule(task=TASKS, back=st.integers(0, 2), outcome=OUTCOMES, worked=st.booleans())
    def end(self, task, back, outcome, worked):
        """Any of the last attempts reports its end, perhaps for the second time."""
        if not (history := self.read(attempts.of_task, task)[-1 - back :]):
            return
        attempt, before = history[0], self.read(tasks.get, task)
        commit = f"work of {attempt.id}" if worked else None
        usage = dict.fromkeys(("input_tokens", "output_tokens", "cost_usd"))
        ending = {"outcome": outcome, "fault": "outage" if outcome == "fault" else None}
        ending |= {"detail": "", "commit": commit, "message": "Done", "usage": usage}
        ending |= dict.fromkeys(("quarantine", "session"))
        event = {"incarnation": attempt.incarnation, "fence": attempt.fence, "seq": 1, "at": 0}
        assert not keeper_events.is_news(attempt, event | {"incarnation": "an earlier one"})
        if not keeper_events.is_news(attempt, event):
            assert attempt.state == "ended"
            return
        refusals = self.runner.run(self._refusals())
        after = self.act(lambda tx: endings.settle(tx, attempt, event, ending, commit))
        if attempt.state == "fenced":
            reached["stale fence"] += 1
            # What a cancel cut short is kept to go on from, but is never a claim.
            kept = ("attempt", "base", "commit_id", "checkpoint", "updated_at")
            same = {name: getattr(before, name) for name in kept if attempt.stop == "cancel"}
            assert after._replace(**same) == before
            assert self.runner.run(self._refusals()) == refusals + 1
        elif outcome in ("stopped", "question", "fault"):
            assert after.charges == before.charges
        if after.state is State.CLAIMED:
            self.seen.append(after)

    @rule(back=st.integers(0, 2), passed=st.booleans())
    def check(self, back, passed):
        if seen := self.seen[-1 - back :]:
            self.act(lambda tx: self._record(tx, seen[0], passed))

    async def _record(self, tx, seen, passed):
        result = ("pass", 0) if passed else ("fail", 1)
        check = Check(result[0], seen.accept, seen.commit_id, "tree", result[1], 0, "")
        record = await work.add_record(tx, "shop", seen, "candidate", check)
        if passed:
            self.passes.add((seen.id, seen.commit_id, seen.accept, seen.accept_version))
        if task := await tasks.unchanged(tx, seen):
            if passed:
                await work.verify(tx, task, record)
            else:
                await work.send_back(tx, task, "red", "It failed.", charge=True)

    @rule(task=TASKS, times=st.integers(1, 7), passed=st.booleans())
    def go_round(self, task, times, passed):
        for _ in range(times):
            self.dispatch(task)
            self.end(task, 0, "finished", True)
            self.check(0, passed)
            self.promises_hold()

    @rule(task=TASKS, command=st.sampled_from(["check", "check more"]))
    def edit(self, task, command):
        edited = self.act(lambda tx, t: decisions.edit(tx, t, {"accept": command}, "me"), task)
        if edited and edited.state is State.CLAIMED:
            self.seen.append(edited)

    @rule(task=TASKS, name=st.sampled_from(["close", "close", "cancel", "reopen", "override"]))
    def decide(self, task, name):
        self.act(lambda tx, task: getattr(decisions, name)(tx, task, "me", "A reason"), task)

    @rule(task=TASKS, edited_meanwhile=st.booleans(), moved=st.booleans())
    def land(self, task, edited_meanwhile, moved):
        members = [(t, f"train {t.id}") for t in self.read(landings.passed, "shop")]
        if edited_meanwhile:
            self.edit(task, "check again")
        if members and (
            intent := self.act(lambda tx: landings.intend(tx, "shop", "a", "b", members))
        ):
            self.decide(members[0][0].id, "cancel")
            self.act(lambda tx: (landings.complete if moved else landings.void)(tx, intent))

    @rule(task=TASKS, statement=MEDDLING)
    def meddle(self, task, statement):
        with contextlib.suppress(sqlite3.IntegrityError):
            self.act(lambda tx: tx.execute(statement, task))

    @invariant()
    def promises_hold(self):
        for task in self.read(tasks.select, "1"):
            history = self.read(attempts.of_task, task.id)
            reached[task.state] += 1
            reached["landed"] += bool(task.landed)
            reached["capped"] += task.charges == ROUND

            if task.landed or (task.state in (State.VERIFIED, State.DONE) and not task.override):
                assert (task.id, task.commit_id, task.accept, task.accept_version) in self.passes
            assert not (task.landed and task.override)

            live = [attempt.fence for attempt in history if attempt.state == "live"]
            assert live == ([task.fence] if task.state is State.WORKING else [])
            assert [attempt.fence for attempt in history] == list(range(1, task.fence + 1))
            assert task.fence >= self.fences[task.id]
            self.fences[task.id] = task.fence

            charges = Counter(attempt.round for attempt in history if attempt.charged)
            assert max(charges.values(), default=0) <= ROUND
            assert task.charges == charges[task.round]
            assert task.charges < ROUND or task.state not in (State.OPEN, State.WORKING)
            assert not any(a.charged and (a.fault or a.outcome == "fenced") for a in history)


def test_the_promises_hold_in_any_order_of_events():
    chosen = settings(
        max_examples=60,
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(20)(Registry), settings=chosen)
    assert all(reached[what] for what in ("stale fence", "landed", "capped", State.DONE))
