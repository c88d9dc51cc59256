"""Puts verified work before the gate without hosts or agents."""

from contextlib import asynccontextmanager, suppress

import anyio

from radar_fleet.coordinator.pipeline import Pipeline
from radar_fleet.errors import Outage
from radar_fleet.model import NewTask, State, attempt_ref
from radar_fleet.operations.projects import choose_project
from radar_fleet.registry import attempts, pauses, tasks
from radar_fleet.repo.store import store_of
from radar_fleet.session import open_session
from tests.support.repos import commit, git, make_repo
from tests.support.writes import end_attempt

FILES = {"README.md": "A shop.\n", "prices.txt": "".join(f"{n}\n" for n in range(20))}


class Yard:
    def __init__(self, root, session):
        self.root, self.session, self.db = root, session, session.registry
        self.repo = make_repo(root / "shop", FILES)
        self.bench = root / "bench"
        git(self.repo, "worktree", "add", "-q", "--detach", self.bench)
        self.steps = None
        self.runs = []  # (commit, command) of each check since the last `land` began
        self.during_gate = None  # awaited once, as the next gate starts

    async def restart(self):
        """Forget everything that is not on disk."""
        if self.steps:
            await self.steps.checker.aclose()
        self.steps = Pipeline(self.session, None)
        self.steps.baselines.start = lambda task, base: None  # there is no loop to run them
        run = self.steps.checker.run

        async def observed(project, commit, command, **options):
            self.runs.append((commit, command))
            if meanwhile := self.during_gate:
                self.during_gate = None
                await meanwhile()
            return await run(project, commit, command, **options)

        self.steps.checker.run = observed

    def configure(self, **settings):
        self.project = self.project._replace(**settings)
        self.session.config = self.session.config._replace(projects={"shop": self.project})

    def settings(self, **settings):
        self.session.config = self.steps.checker.config = self.session.config._replace(**settings)

    async def check(self, command, commit=None):
        commit = commit or self.head()
        self.store.take([commit])
        return await self.steps.checker.run(self.project, commit, command)

    @property
    def store(self):
        return store_of(self.session.config, self.project)

    async def base(self):
        return await self.steps.branches.base(self.project)

    async def prepare(self):
        await self.steps.branches.prepare("shop")

    async def open(self, accept, goal="Change something", **terms):
        async with self.db.transaction() as tx:
            return (await tasks.open_tasks(tx, [NewTask("shop", goal, accept, **terms)]))[0]

    async def start(self, task):
        base = await self.base()
        plan = attempts.Plan("scripted", "local", base, base, change="another try")
        async with self.db.transaction() as tx:
            return await attempts.start(tx, await tasks.get(tx, task), plan)

    async def finish(self, attempt, files):
        await self.claim(attempt, files)
        return await self.verify(attempt.task)

    async def claim(self, attempt, files, clean=True, outcome="finished"):
        if clean:
            git(self.bench, "checkout", "-qf", "--detach", attempt.base)
        made = commit(self.bench, files, attempt.id)
        self.store.take([made])
        self.store.set_refs({attempt_ref(attempt.id): made})
        async with self.db.transaction() as tx:
            await end_attempt(tx, attempt.id, outcome, commit=made)

    async def judged(self, files, accept, **terms):
        """A task whose work is `files`, as its verification leaves it."""
        task = await self.open(accept, **terms)
        await self.claim(await self.start(task), files)
        with suppress(Outage):
            await self.steps.verifier.verify(task)
        return await self.task(task)

    async def record(self, task, purpose="candidate"):
        query = "SELECT * FROM verifications WHERE task = ? AND purpose = ? ORDER BY id DESC"
        return await self.db.one(query, task.id, purpose)

    async def verify(self, task):
        await self.steps.verifier.verify(task)
        verified = await self.task(task)
        assert verified.state is State.VERIFIED, (verified.failure, verified.hold)
        return task

    async def attempt(self, task, files):
        return await self.finish(await self.start(task), files)

    async def passed(self, files, accept=None, **terms):
        """A verified task, on today's trunk, whose work is `files`."""
        task = await self.open(accept or f"test -e {next(iter(files))}", **terms)
        return await self.attempt(task, files)

    async def landed(self, files, accept=None, **terms):
        task = await self.passed(files, accept, **terms)
        await self.land()
        assert (await self.task(task)).landed
        return task

    async def land(self, only=None):
        self.runs.clear()
        with anyio.fail_after(120):
            await self.steps.integrator.land("shop", only)

    async def task(self, task):
        return await tasks.get(self.db, task)

    async def decide(self, decision, task, *args):
        async with self.db.transaction() as tx:
            return await decision(tx, await tasks.get(tx, task), *args)

    async def fates(self, *ids):
        """Each task's state, or "landed", with its charges."""
        found = [await self.task(task) for task in ids]
        return [("landed" if task.landed else task.state, task.charges) for task in found]

    async def pause(self):
        return next(iter(await pauses.active(self.db)), None)

    async def behind(self):
        return tuple(await self.db.one("SELECT behind, behind_fix FROM projects"))

    def git(self, *args, **options):
        return git(self.repo, *args, **options)

    def head(self, ref="main"):
        return self.git("rev-parse", ref)

    def stored(self, name):
        """What `name` means in the store, which also holds the trains that never landed."""
        return git(self.store.path, "rev-parse", name)

    def files(self, ref="main", *, in_store=False):
        """What has been added to the first commit's files."""
        listed = git(
            self.store.path if in_store else self.repo, "ls-tree", "-r", "--name-only", ref
        )
        return set(listed.split("\n")) - set(FILES)


@asynccontextmanager
async def open_yard(root, sandbox="off"):
    home = root / "radar"
    home.mkdir(parents=True)
    (home / "config.toml").write_text(f'sandbox = "{sandbox}"\n')
    async with open_session(home) as session:
        yard = Yard(root, session)
        yard.project = await choose_project(session, None, yard.repo)
        await yard.restart()
        try:
            yield yard
        finally:
            await yard.steps.checker.aclose()
