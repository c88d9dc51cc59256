"""Verifying a claim: screen the files, run the command on the exact commit, then guard it."""

from collections.abc import Awaitable, Callable

from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.coordinator.lost_work import without_lost_work
from radar_fleet.coordinator.verify import user_filters, verdicts
from radar_fleet.coordinator.verify.baseline import Baselines, with_pinned
from radar_fleet.coordinator.verify.second_machine import setup_fails_on
from radar_fleet.errors import GitError, Outage, ProjectPaused
from radar_fleet.gate import marks
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.gate.tampering.pristine import Guarded, Work, guard
from radar_fleet.gate.tampering.screening import screen
from radar_fleet.gate.tampering.weakening import may_weaken
from radar_fleet.model import Check, State, Task, candidate_ref
from radar_fleet.registry import attempts, tasks, work
from radar_fleet.repo.globs import matcher
from radar_fleet.repo.merge import with_files
from radar_fleet.repo.objects import objects
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session


class Verifier:
    def __init__(
        self,
        session: Session,
        checker: Checker,
        baselines: Baselines,
        current_base: Callable[[Project], Awaitable[str]],
    ) -> None:
        self._session = session
        self._db = session.registry
        self._checker = checker
        self._baselines = baselines
        self._current_base = current_base

    async def verify(self, number: int) -> None:
        """Move a task on, if it is claimed. Raises `Outage` if its work cannot be checked yet."""
        task = await tasks.get(self._db, number)
        if task.state is not State.CLAIMED:
            return
        if task.attempt and task.base:
            self._baselines.start(task.id, task.base)
        project = await self._session.project(task.project)
        try:
            if ready := await self._with_its_commit(project, task):
                await self._verify(project, ready)
        except ProjectPaused:
            return
        except (GitError, Outage):
            if await without_lost_work(self._db, store_of(self._session.config, project), [task]):
                raise

    async def recheck(self, task: Task) -> Check:
        """Run a landed task's command again on the commit that it landed as."""
        assert task.landed
        check = await self._run(await self._session.project(task.project), task, task.landed)
        async with self._db.transaction() as tx:
            await work.add_record(tx, task.project, task, "recheck", check)
        return check

    async def _verify(self, project: Project, task: Task) -> None:
        assert task.base and task.commit_id
        git = store_of(self._session.config, project)
        given = await with_pinned(self._db, git, task.base, [task])
        filtered, held = await user_filters.filtered(self._db, git, task, given)
        if not (filtered and filtered.base and filtered.commit_id):
            return
        task, base, commit = filtered, filtered.base, filtered.commit_id
        change = Work(git, given, commit, task.accept)
        screened = await run_sync(screen, change, matcher(task.may_change), project.max_file_mb)
        screened = screened._replace(holds=held | screened.holds)
        if screened.holds or screened.debris:
            async with self._db.transaction() as tx:
                if now := await tasks.unchanged(tx, task):
                    await verdicts.screened_out(tx, now, screened)
            return
        if await self._proves_nothing(task, base):
            said = "The command passes without this work, so it proves nothing."
            async with self._db.transaction() as tx:
                if now := await tasks.unchanged(tx, task):
                    await verdicts.send_back(tx, now, said)
            return

        check, guarded = await self._run(project, task, commit, given), None
        may_be_the_work = False
        if verdicts.is_unexplained(check):
            check, may_be_the_work = await self._explain_setup(project, task, given, check)
        if check.result == "pass":
            terms = (project, given, commit, task.accept, task.may_change)
            guarded = await guard(
                self._checker, git, *terms, env=task.env, setup=task.options.setup
            )
        weakened = []
        if guarded and guarded.check.result == "pass" and await work.was_caught(self._db, task):
            weakened = await run_sync(_weakened, change, guarded)

        outage: Outage | None = None
        async with self._db.transaction() as tx:
            record = await work.add_record(tx, project.name, task, "candidate", check)
            if guarded:
                await work.add_record(tx, project.name, task, "pristine", guarded.check)
            if (now := await tasks.unchanged(tx, task)) is None:
                return
            if check.result == "error":
                outage = await verdicts.not_checked(tx, now, check, may_be_the_work=may_be_the_work)
            elif check.result == "fail":
                await verdicts.red(tx, now, check)
            elif guarded and not guarded.held:
                outage = await verdicts.not_held(tx, now, guarded)
            elif weakened:
                await verdicts.weakened_tests(tx, now, weakened)
            else:
                found = screened.marks + [marks.FLAKY] * check.flaky
                found += [marks.PASSED_BEFORE] * (await work.baseline(tx, now) == "pass")
                found += [marks.OWN_TEST] * bool(guarded and guarded.selects_only_new_tests)
                await work.verify(tx, now, record, found, review=project.deliver == "review")
        if outage:
            raise outage

    async def _run(
        self, project: Project, task: Task, commit: str, base: str | None = None
    ) -> Check:
        terms = (project, commit, task.accept)
        return await self._checker.run(*terms, base=base, env=task.env, setup=task.options.setup)

    async def _with_its_commit(self, project: Project, task: Task) -> Task | None:
        """The task with the commit to check: its work or else trunk, with its pinned files."""
        git = store_of(self._session.config, project)
        base = task.base or await self._current_base(project)
        commit = task.commit_id or base
        files = await tasks.pinned_files(self._db, task.id)

        def pinned() -> str:
            store = objects(git)
            entries = {path: store.find(commit, path) for path in files}
            if all(e and store.read(e.oid) == files[path] for path, e in entries.items()):
                return commit
            made = with_files(git, commit, files, parent=base)
            git.run("update-ref", candidate_ref(f"{task.name}.pinned"), made)
            return made

        wanted = await run_sync(pinned) if files else commit
        if wanted == task.commit_id:
            return task
        async with self._db.transaction() as tx:
            current = await tasks.unchanged(tx, task)
            return current and await tasks.update(tx, current, base=base, commit_id=wanted)

    async def _proves_nothing(self, task: Task, base: str) -> bool:
        """An agent that was cut off never said it was done, so only turning a red green counts."""
        if not task.checkpoint:
            return False
        check = await self._baselines.on_base(task, base, background=False)
        if check.result == "error" and check.trouble == "outage":
            raise Outage(check.output)
        return check.result == "pass"

    async def _explain_setup(
        self, project: Project, task: Task, base: str, check: Check
    ) -> tuple[Check, bool]:
        """The check as it is to count, and whether the work may have broken the setup.

        A base that sets up is no evidence against the work: its downloads may just be cached.
        Only the same failure on another machine makes the check red.
        """
        assert task.commit_id
        afresh = await self._checker.run(
            project, base, "true", setup=task.options.setup, set_up_again=True
        )
        if afresh.trouble:
            return check, False
        check = await self._run(project, task, task.commit_id, base)
        if not verdicts.is_unexplained(check):
            return check, False
        attempt = await attempts.get(self._db, task.attempt) if task.attempt else None
        host = self._session.config.hosts.get(attempt.host) if attempt else None
        if host is None or host.is_local:
            return check, True
        project = project._replace(setup=task.options.setup or project.setup)
        if await setup_fails_on(self._session, host, project, task.commit_id):
            return check._replace(result="fail", trouble=None), False
        return check._replace(trouble="outage"), False


def _weakened(change: Work, guarded: Guarded) -> list[str]:
    put_back = change.store.changes(guarded.check.commit, change.commit)
    return [c.path for c in put_back if c.path in guarded.paths and may_weaken(change.git, c)]
