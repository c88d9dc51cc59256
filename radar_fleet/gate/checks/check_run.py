"""One project's checks, from a commit to a result. All of this blocks, and runs in threads."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from radar_fleet.config import Config, Project
from radar_fleet.environment import provision
from radar_fleet.errors import Outage, RadarError
from radar_fleet.gate.checks import environment_reuse, traces
from radar_fleet.gate.checks.check_sandbox import CheckSandbox, Supply
from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.gate.checks.checkout import Checkout, NeedsUser, copied_files, project_env
from radar_fleet.gate.checks.command_process import KEPT, Ran
from radar_fleet.gate.checks.hints import hints
from radar_fleet.gate.checks.network_errors import installer_was_offline
from radar_fleet.gate.checks.runner_output import RunnerOutput, Shown
from radar_fleet.gate.checks.setup_cache import SetupCache
from radar_fleet.gate.checks.unconfined import NoSandbox
from radar_fleet.model import Check, Result, Trouble
from radar_fleet.repo.objects import objects
from radar_fleet.repo.store import store_of
from radar_fleet.system.files import is_short_of
from radar_fleet.system.secrets import Redactor, secret_values, secrets_in_files

HEAD, TAIL = 4_000, 12_000  # characters of output that a record keeps

_CARGO_BUILDS = tuple(f"target/debug/{name}" for name in ("deps", "build", ".fingerprint"))
# Where the user's download cache cannot be lent, the downloads are kept with the setup's results.
_FETCHES = {"Cargo.lock": "cargo fetch --locked", "go.sum": "go mod download"}


class SetupFailed(RadarError):
    """The setup command exited with an error or ran out of time."""


_TROUBLES: dict[type[Exception], Trouble] = {SetupFailed: "setup", NeedsUser: "needs_user"}


class Order(NamedTuple):
    """A check to be made."""

    project: Project
    commit: str
    command: str
    env: Mapping[str, str]
    setup: str | None
    set_up_again: bool = False  # and let nothing stand in for a setup that fails

    @property
    def key(self) -> int:
        """All that decides a result, apart from the tree."""
        return hash(repr((self.project, self.command, sorted(self.env.items()), self.setup)))

    def error(self, said: str, trouble: Trouble, tree: str = "") -> Check:
        return Check("error", self.command, self.commit, tree, None, 0, said, trouble=trouble)


class Observed(NamedTuple):
    """One run, judged by itself, with what is needed to compare it with another."""

    check: Check
    shown: Shown = Shown()
    diffs: Mapping[str, str] = {}  # of the tracked files that it or its setup changed
    disturbed: bool = False  # other checks ran beside it, or the machine was suspended


class ProjectChecks:
    """The trees and setup results in one folder, which the caller has locked."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.setups = SetupCache(folder / "setups")
        self._sandbox: CheckSandbox | None = None

    def check(self, config: Config, slot: int, order: Order) -> Observed:
        project, sandbox = order.project, self._sandbox
        if not (sandbox and sandbox.config == config and sandbox.checkout.is_current(project)):
            kind = NoSandbox if config.sandbox == "off" else CheckSandbox
            checkout = Checkout(project, store_of(config, project))
            sandbox = self._sandbox = kind(config, checkout, self.folder)
        return _Run(self, sandbox, slot, order).check()


class _Run:
    def __init__(
        self, owner: ProjectChecks, sandbox: CheckSandbox, slot: int, order: Order
    ) -> None:
        self.sandbox, self.setups, self.order = sandbox, owner.setups, order
        self.checkout, self.store = sandbox.checkout, sandbox.checkout.store
        self.tree = CheckTree(owner.folder / str(slot), self.store, self.store.objects)
        self.env = project_env(self.order.project)
        self.slot = {"RADAR_SLOT": str(slot)}
        self.files: dict[str, bytes] = {}
        self.stack = ExitStack()
        self.diffs: dict[str, str] = {}
        self.missed: SetupFailed | None = None  # an install that the command goes without

    def check(self) -> Observed:
        commit, command, tree = self.order.commit, self.order.command, ""
        try:
            tree = objects(self.store).tree_of(commit)
            self.files = copied_files(self.order.project)
            self._move()
            with self.stack:
                env = {**self.env, **self.order.env, **self.slot}
                ran = self.sandbox.run(self.tree, command, env, self._supplies(), self.files)
            left = traces.read(self.tree)
            # The end of a long output may lack beginnings, but its start would lack conclusions.
            said = RunnerOutput(ran.output if ran.whole else ran.output[-KEPT:], left, self._read)
            result, notes = self._judge(ran, said)
            if result == "fail" and installer_was_offline(ran.output):
                raise Outage(f"The command could not download what it needs.\n{ran.output}")
            if result == "fail" and self.missed:
                raise SetupFailed(f"{self.missed}\nWithout it, the command fails:\n{ran.output}")
        except Exception as error:
            why = str(error) if isinstance(error, RadarError) else f"Could not check: {error}"
            trouble = _TROUBLES.get(type(error), "outage")
            return Observed(self.order.error(self._for_record(why), trouble, tree))
        output = self._for_record("".join([ran.output, *(f"\nradar: {note}" for note in notes)]))
        check = Check(result, command, commit, tree, ran.exit_code, ran.duration, output)
        changed = (self.diffs | left.diffs).items()
        diffs = {path: self._for_record(diff) for path, diff in changed if path not in self.files}
        return Observed(check, said.shown(), diffs, ran.slept)

    def _move(self) -> None:
        self.tree.move(self.order.commit, self.sandbox.objects, self.checkout.refs)

    def _supplies(self) -> list[Supply]:
        setup = self.order.project.setup if self.order.setup is None else self.order.setup
        supplies = self._unconfigured() if setup is None else []
        if setup:
            supplies.append(self._set_up(setup))
        if (self.tree.path / "Cargo.toml").exists():
            supplies += self._cargo_builds(supplies)
        return supplies

    def _unconfigured(self) -> list[Supply]:
        checkout, tree = self.checkout, self.tree.path
        plan = environment_reuse.Reuse([], provision.infer_setup(tree), None)
        if checkout.environments:
            plan = environment_reuse.plan(checkout, tree, provision.manifests(self._tracked()))
        elif checkout.manifests and not plan.setup:
            self._refuse_installed_copy()
        borrowed = [Supply(checkout.path, plan.borrowed, checkout.path)] if plan.borrowed else []
        commands = [plan.setup] if plan.setup else []
        fetches = [command for name, command in _FETCHES.items() if (tree / name).exists()]
        must_fetch = fetches and not (isinstance(self.sandbox, NoSandbox) or self.sandbox.lends)
        if must_fetch and (
            made := self._try_to_set_up(" && ".join(commands + fetches), is_missed=True)
        ):
            return [*borrowed, made]
        if not plan.setup:
            return borrowed
        if not plan.fallback:
            return [*borrowed, self._set_up(plan.setup)]
        if made := self._try_to_set_up(plan.setup, is_missed=plan.is_stale):
            return [*borrowed, made]
        return [Supply(checkout.path, [*plan.borrowed, *plan.fallback], checkout.path)]

    def _try_to_set_up(self, command: str, *, is_missed: bool) -> Supply | None:
        """If a failed install `is_missed`, the command may still pass, but a red says nothing."""
        try:
            return self._set_up(command)
        except SetupFailed as error:
            if self.order.set_up_again:
                raise
            self.missed = error if is_missed else self.missed
            self._move()
            return None

    def _tracked(self) -> list[str]:
        return self.tree.git.paths("ls-files", "-z")

    def _refuse_installed_copy(self) -> None:
        python = shutil.which("python3", path=self.sandbox.env["PATH"])
        if python and (
            copy := environment_reuse.installed_copy(Path(python).parent.parent, self.checkout.path)
        ):
            why = f"{python} would import its installed copy of {copy}"
            cause = f"{environment_reuse.NEEDS_SETUP}: {why}."
            raise NeedsUser(cause, "Add one to the project in config.toml, or install with -e.")

    def _set_up(self, command: str) -> Supply:
        root = self.sandbox.root(self.tree)
        terms = {**self.env, "sandbox": self.sandbox.config.sandbox}

        def run(home: Path) -> None:
            # Checks throw their writes away, so each would compile all that it imports again.
            env = {"UV_COMPILE_BYTECODE": "1", **self.env, **self.slot}
            ran = self.sandbox.run(self.tree, command, env, [], self.files, home)
            if ran.exit_code != 0:
                how = "ran out of time" if ran.exit_code is None else f"exited with {ran.exit_code}"
                raise SetupFailed(f"The setup failed: `{command}` {how}.\n{ran.output}")

        setup = provision.Setup(self.tree.git, command, terms, self.files)
        again = self.order.set_up_again
        made, self.diffs = self.stack.enter_context(
            self.setups.result(self.tree, setup, root, run, again=again)
        )
        self._move()
        return made

    def _cargo_builds(self, supplies: Sequence[Supply]) -> list[Supply]:
        """The user's compiled dependencies. Cargo goes by mtimes, so the tree's are made new."""
        source = self.checkout.path
        is_free = not os.path.lexists(self.tree.path / "target")
        if not is_free or any("target" in supply.names for supply in supplies):
            return []
        if not all((source / name).is_dir() for name in _CARGO_BUILDS) or not self.sandbox.lends:
            return []
        for name in self._tracked():
            os.utime(self.tree.path / name, follow_symlinks=False)
        return [Supply(source, _CARGO_BUILDS, source)]

    def _judge(self, ran: Ran, said: RunnerOutput) -> tuple[Result, list[str]]:
        if ran.exit_code is None:
            limit = self.sandbox.config.verify_timeout
            return "fail", [f"timed out after {limit:g} s (verify_timeout)."]
        if ran.exit_code:
            if "No space left on device" in ran.output and is_short_of(64 << 20, self.tree.folder):
                raise RadarError(f"No space left on device at {self.tree.path}.", "Free some.")
            return "fail", list(hints(self.sandbox, self.tree, ran.output))[:3]
        runner = said.ran_nothing() if ran.whole else None
        if runner and not (runner == "unittest" and self._uses(said.skips_that_hide_tests())):
            return "fail", [f"{runner} ran no test, so the command proves nothing."]
        if runner := said.ended_early(self.order.command):
            return "fail", [f"{runner} was made to exit before it gave a result."]
        return "pass", []

    def _uses(self, pattern: str | None) -> bool:
        search = ("grep", "-qE", pattern or "", self.order.commit, "--", "*.py")
        return bool(pattern) and self.store.run(*search, check=False).returncode == 0

    def _read(self, name: str) -> str:
        store = objects(self.store)
        path = name.removeprefix(f"{self.sandbox.root(self.tree)}/")
        return store.text(store.find(self.order.commit, path))

    def _for_record(self, output: str) -> str:
        secrets = [*secret_values(self.env), *secret_values(self.order.env)]
        secrets += secrets_in_files(self.files.values())
        return bounded(Redactor(secrets)(output).replace("\0", ""))


def bounded(output: str) -> str:
    if len(output) <= HEAD + TAIL:
        return output
    return f"{output[:HEAD]}\n[... output left out ...]\n{output[-TAIL:]}"
