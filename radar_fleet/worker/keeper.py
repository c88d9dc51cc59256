"""The keeper: one detached process that sees one attempt through, with or without a link."""

import base64
import fcntl
import itertools
import json
import os
import signal
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

from radar_fleet.agents import confinement
from radar_fleet.agents.catalog import adapter_for
from radar_fleet.agents.contract import Adapter, Conclusion, Confined, Invocation, Run
from radar_fleet.agents.environment import agent_environment, sandboxed_environment
from radar_fleet.agents.exit_words import exit_sentence, shorten
from radar_fleet.environment.provision import Provision, activate, provisioned
from radar_fleet.protocol import Ending, Launch, Record
from radar_fleet.system import processes
from radar_fleet.system.files import sync_folder
from radar_fleet.system.secrets import secret_values
from radar_fleet.worker.agent_sandbox import AgentSandbox
from radar_fleet.worker.child import Child, OnLines
from radar_fleet.worker.ending import ending_for, failure, finish, record_traceback
from radar_fleet.worker.journal import Journal
from radar_fleet.worker.layout import CODE, TAG, Layout, private, temporary
from radar_fleet.worker.output import Cleaner
from radar_fleet.worker.reporter import Reporter
from radar_fleet.worker.supervision import LINGERED, Supervisor
from radar_fleet.worker.trees import Tree

_FIRST_LOCAL_SLOT = 100  # the laptop's checks have the numbers below

# A process does not send these to itself. A shell or a sandbox reports them as 128 + number.
_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)

_ONLY_THE_SANDBOX = (
    "It ran in a sandbox that cannot write to the home folder. If the sandbox is the only cause,"
    " leave the setup as it is, and install what your earlier work added.\n"
)


class _Ended(Exception):
    """The attempt is over before its agent has started."""

    def __init__(self, conclusion: Conclusion) -> None:
        self.conclusion = conclusion


def _no_sandbox(said: str) -> Conclusion:
    return Conclusion("fault", f"The sandbox could not start: {shorten(said.strip())}", "sandbox")


def keep(layout: Layout, record: Record, launch: Launch, journal: Journal, remote: bool) -> None:
    os.environ[TAG] = record["incarnation"]
    keeper = None
    try:
        keeper = _Keeper(layout, record, launch, journal, remote)
        ending = keeper.run()
    except Exception as error:
        record_traceback(journal, error, launch["secrets"])
        ending = Cleaner(launch["secrets"])(ending_for(record, failure(layout, error)))
    try:
        finish(layout, record, journal, ending, keeper is None or keeper.alone)
    except Exception as error:  # the worker will find the keeper gone, and end the attempt
        record_traceback(journal, error, keeper.cleaner.secrets if keeper else launch["secrets"])


class _Keeper:
    def __init__(
        self, layout: Layout, record: Record, launch: Launch, journal: Journal, remote: bool
    ) -> None:
        processes.adopt_orphans()
        self.layout, self.record, self.launch = layout, record, launch
        self.folder = layout.live / record["attempt"]
        self.scratch = self.folder / "scratch"
        self.temporary = temporary(record)
        self.sessions = layout.sessions / record["task"]
        self.env = agent_environment(launch["agent"], os.environ, launch["env"])
        secrets = [*launch["secrets"], *secret_values(os.environ), *secret_values(self.env)]
        self.cleaner = Cleaner(secrets)
        self.reporter = Reporter(self.folder, journal, self.cleaner)
        self.supervisor = Supervisor(layout, launch, self.reporter, remote)
        self.confined = Confined("nothing", "")
        self.sandbox: AgentSandbox | None = None
        self.child: Child | None = None
        self.alone = True
        self.memory_kills = processes.memory_kills()

    def run(self) -> Ending:
        try:
            self._go_on()
            conclusion = self._run_agent(self._prepare())
        except _Ended as ended:
            conclusion = ended.conclusion
        except Exception as error:
            record_traceback(self.reporter.journal, error, self.cleaner.secrets)
            conclusion = self.supervisor.interruption() or failure(self.layout, error)
        self._end_child()
        self.reporter.log.close()
        ending, state = ending_for(self.record, conclusion), self.reporter.state
        if (adapter := self.reporter.adapter) and self.child and state["started"]:
            ending["exit_code"] = self.child.exit_code
            ending["duration"] = time.monotonic() - state["started"]
            ending["session"], ending["usage"] = adapter.session, adapter.usage
            asked = conclusion.outcome == "question"
            ending["message"] = (state["question"] or "") if asked else adapter.message
        cleaned: Ending = self.cleaner(ending)
        return cleaned

    def _go_on(self) -> None:
        if conclusion := self.supervisor.interruption():
            raise _Ended(conclusion)

    def _prepare(self) -> Tree:
        launch = self.launch
        self._make_scratch()
        if self.cleaner.secrets:  # for an inspection to redact
            with open(self.folder / "secrets", "x", opener=private) as file:
                json.dump(self.cleaner.secrets, file)
        tree = Tree.claim(self.layout.project(launch["project"]), launch["attempt"])
        self._confine(tree)
        self.env.pop("RADAR_HOME", None)
        self.env.update(
            RADAR_TASK=launch["task"],
            RADAR_ATTEMPT=str(launch["number"]),
            RADAR_SLOT=str(self._take_slot()),
            RADAR_SCRATCH=str(self.scratch),
            RADAR_PYTHON=sys.executable,
            TMPDIR=str(self.temporary),
            PWD=str(self._root(tree)),
        )
        self.env[TAG] = launch["incarnation"]
        try:
            self._provide(tree, launch["start"])
            return tree
        except _Ended as ended:
            own = self.confined.by == "itself"  # which can work where bubblewrap is missing
            mendable = ("setup", "sandbox") if own else ("setup",)
            if ended.conclusion.fault not in mendable or launch["start"] == launch["base"]:
                raise
            said = ended.conclusion.detail
        # The earlier work broke the setup. The agent mends that in what the base's setup makes.
        self._provide(tree, launch["base"])
        tree.check_out(launch["start"])
        tree.give_repository(self.record)
        launch["brief"] += f"\n\nThe project's setup must pass, and now fails.\n{said}\n"
        launch["brief"] += _ONLY_THE_SANDBOX if own else ""
        return tree

    def _confine(self, tree: Tree) -> None:
        launch, local = self.launch, self.layout.settings["local"]
        agent, terms = launch["agent"], launch["confine"]
        if terms or agent["command"] is None:
            self.confined = confinement.choose(launch, local, self.env, self.scratch)
        if terms and self.confined.by == "nothing":
            self.reporter.journal.add("unconfined", self.cleaner({"text": self.confined.words}))
        if terms and self.confined.by == "radar":
            inherited = sandboxed_environment(agent, os.environ)
            self.env = agent_environment(agent, inherited, launch["env"])
            own = (self.scratch, self.temporary, self.sessions)
            self.sandbox = AgentSandbox(launch, self.env, self.layout, tree, own)

    def _root(self, tree: Tree) -> Path:
        """Where the agent finds its tree."""
        return self.sandbox.root if self.sandbox else tree.path

    def _provide(self, tree: Tree, commit: str) -> None:
        launch = self.launch
        tree.check_out(commit)
        tree.set_aside_reserve()
        files = {path: base64.b64decode(content) for path, content in launch["files"].items()}
        # An install names its tree and its home, so one made in the sandbox is of no use outside.
        env = launch["env"] | ({"sandbox": str(self.sandbox.root)} if self.sandbox else {})
        provision = Provision(tree.git, tree.provisions, launch["setup"], env, files)
        tree.clean(commit, provision.kept)
        if self.sandbox and not tree.provisions.exists():
            self.sandbox.forget_setup()
        tree.give_repository({**self.record, "start": commit})
        provision.set_up(lambda command: self._run_setup(tree, command, commit != launch["base"]))

    def _make_scratch(self) -> None:
        self.scratch.mkdir()
        self.temporary.mkdir(0o700)
        self.sessions.mkdir(exist_ok=True)
        os.utime(self.sessions)
        os.link(self.folder / "wake", self.scratch / "wake")
        shown = ("task", "number", "goal", "accept", "notes")
        task = {key: value for key, value in self.launch.items() if key in shown}
        (self.scratch / "task.json").write_text(json.dumps(task))

    def _take_slot(self) -> int:
        """The lowest number that no attempt on this host has. It is ours until we exit."""
        numbers = itertools.count(_FIRST_LOCAL_SLOT if self.layout.settings["local"] else 0)
        while True:
            number = next(numbers)
            slot = os.open(self.layout.slots / str(number), os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(slot)
            else:
                return number

    def _run_setup(self, tree: Tree, command: str, on_work: bool) -> None:
        """A setup that runs on the agent's earlier work gets no more rights than the agent."""
        argv = plain = ["bash", "-c", command]
        if self.sandbox:
            argv = self.sandbox.setup_command(plain)
        elif on_work and self.confined.by == "itself" and self.launch["confine"]:
            writable = confinement.writable_folders(self.env, self.scratch)
            argv = confinement.like_own_sandbox(plain, tree.path, writable)
        setup = Invocation(argv, activate(tree.path, self.env, at=self._root(tree)), b"")
        log = self.reporter.log
        child = self._start(tree, setup, self.reporter.on_stdout, sandboxed=argv != plain)
        conclusion = self.supervisor.watch_setup(child)
        self._end_child()
        for name in confinement.SETTINGS_IN_TREE:
            with suppress(OSError):  # an empty mount point would pass for the setup's output
                (tree.path / name).rmdir()
        if conclusion or child.exit_code:
            how = exit_sentence(f"The setup `{command}`", child.exit_code or 0, "")
            said = shorten(log.tail.decode(errors="replace").strip())
            failed = Conclusion("fault", f"{how}\n{said}".strip(), "setup")
            failed = _no_sandbox(said) if child.sandbox_failed else failed
            raise _Ended(conclusion or self.supervisor.interruption() or failed)

    def _run_agent(self, tree: Tree) -> Conclusion:
        sandbox = self.sandbox
        with sandbox.logged_in(self.sessions, self.reporter.tell) if sandbox else nullcontext():
            try:
                return self._follow_agent(tree)
            finally:
                self._end_child()

    def _follow_agent(self, tree: Tree) -> Conclusion:
        launch, sandbox = self.launch, self.sandbox
        env = sandbox.lend_environments(self.env) if sandbox else activate(tree.path, self.env)
        env = {**env, "PATH": f"{CODE / 'bin'}:{env.get('PATH', os.defpath)}"}
        run = Run(
            agent=launch["agent"],
            brief=launch["brief"],
            tree=self._root(tree),
            git_dir=tree.agent_git_dir,
            scratch=self.scratch,
            sessions=self.sessions,
            env=env,
            confined=self.confined,
            redact=self.cleaner.redact,
            wrap=sandbox.command if sandbox else list,
        )
        adapter = adapter_for(run)
        invocation = adapter.invocation()
        invocation = invocation._replace(argv=run.wrap(invocation.argv))
        added = [*provisioned(tree.provisions), *(sandbox.additions if sandbox else ())]
        tree.exclude(added, [*launch["ignores"], *invocation.exclude])
        self._go_on()
        self._mark_ready()
        child = self._start(tree, invocation, self.reporter.on_stderr, sandboxed=bool(sandbox))
        self.reporter.started(adapter, child.pid, invocation.events)
        ended_by = self.supervisor.watch_agent(child, adapter)
        if ended_by:
            self.supervisor.ask_to_stop(child, invocation.stop_signal)
        self._end_child()
        self.reporter.drain()
        return self._conclude(adapter, child, ended_by)

    def _mark_ready(self) -> None:
        """From here on the tree may hold work, which must be found even after a power cut."""
        with open(self.folder / "record", "rb") as record:
            os.fsync(record.fileno())
        (self.folder / "ready").touch()
        sync_folder(self.folder)

    def _start(
        self, tree: Tree, invocation: Invocation, on_stderr: OnLines, *, sandboxed: bool
    ) -> Child:
        readers = (self.reporter.on_stdout, on_stderr)
        argv, env, stdin = invocation.argv, invocation.env, invocation.stdin
        try:
            self.child = Child(argv, env, tree.path, stdin, readers, sandboxed=sandboxed)
        except OSError as error:
            if sandboxed and error.filename == argv[0]:
                raise _Ended(_no_sandbox(str(error))) from error
            raise
        return self.child

    def _end_child(self) -> None:
        if self.child and self.alone:
            self.alone = self.child.end()

    def _conclude(self, adapter: Adapter, child: Child, ended_by: Conclusion | None) -> Conclusion:
        if self.reporter.state["question"]:
            return Conclusion("question", "The agent asked a question.")
        if ended_by and ended_by.outcome == "deadline" and (said := adapter.conclude(0, "")).fault:
            return said  # it was still waiting for its provider
        if ended_by and ended_by is not LINGERED:
            return ended_by
        if child.sandbox_failed and not ended_by:
            if self.launch["agent"]["budget_usd"] is not None:
                adapter.usage["cost_usd"] = 0.0  # an unknown cost would use up its share
            return self.supervisor.interruption() or _no_sandbox(self.reporter.stderr)
        code = 0 if ended_by else child.exit_code or 0
        conclusion = adapter.conclude(code, self.reporter.stderr)
        if self.layout.disk_is_full():  # files may have been cut short without a word
            return self.supervisor.interruption() or conclusion
        if conclusion.outcome != "crashed":
            return conclusion
        number = next((each for each in _OUTSIDE if code in (-each, 128 + each)), None)
        killed = number and f"The agent got {number.name} from outside."
        if killed and number == signal.SIGKILL and processes.memory_kills() > self.memory_kills:
            killed = "The host ran out of memory, and the kernel ended the agent."
        return self.supervisor.interruption() or (
            Conclusion("fault", killed, "killed") if killed else conclusion
        )
