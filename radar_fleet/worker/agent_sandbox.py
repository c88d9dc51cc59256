"""All that an agent and its setup can see: what a check can, and what is the agent's own."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from radar_fleet.agents.state_folders import login_file, state_folders
from radar_fleet.environment import allowed, provision, sandbox, toolchains
from radar_fleet.environment.sandbox import Mounts
from radar_fleet.protocol import Launch
from radar_fleet.system.files import remove_tree
from radar_fleet.worker.agent_state import shared_folder, shared_login
from radar_fleet.worker.layout import CODE, Layout
from radar_fleet.worker.trees import Tree


class AgentSandbox:
    """`env` is the agent's. `writable` are the attempt's own folders."""

    def __init__(
        self,
        launch: Launch,
        env: Mapping[str, str],
        layout: Layout,
        tree: Tree,
        writable: Sequence[Path],
    ) -> None:
        agent, confinement = launch["agent"], launch["confine"]
        assert confinement
        self._agent, self._env, self._tree = agent, env, tree
        self._home = home = toolchains.home_of(env)
        self._checkout = Path(at).resolve() if (at := confinement["checkout"]) else None
        # An editable install names the checkout, and must find the agent's code there.
        self.root = self._checkout or tree.path
        self._setup_home, self._agent_home = tree.folder / "setup-home", tree.folder / "home"
        self._lent = provision.environments_of(self._checkout) if self._checkout else []

        read = [_at_home(name, home) for name in confinement["read"]]
        needs = toolchains.pythons(self.root, self._lent, home)
        self._mounts = mounts = allowed.files(
            env, self.root, needs=needs, read=read, copies=layout.live / launch["attempt"]
        )
        for name in confinement["keep"]:
            self._keep(_at_home(name, home))
        hidden = [layout.root, *map(Path, confinement["hide"])]
        hidden += provision.shared_git_folder(self._checkout) if self._checkout else []
        for path in hidden:
            if not path.resolve().is_relative_to(self.root):
                mounts.hide(path)
        programs = toolchains.named_in(agent["command"] or "", home)
        mounts.protect(path for path in programs if not path.is_relative_to(self.root))
        for cache in (home / name for name in allowed.CACHES):
            if cache.is_dir() and not mounts.shows(cache) and sandbox.has_overlay():
                mounts.lend(cache.resolve(), cache)
        mounts.bind(tree.cache.path, tree.cache.path)
        mounts.bind(CODE, CODE)
        for path in (tree.agent_git_dir, *writable):
            mounts.bind(path, path, writable=True)
        mounts.bind(tree.path, self.root, writable=True)

    def _keep(self, path: Path) -> None:
        if not os.path.lexists(path) and not path.suffix:
            with suppress(OSError):  # it may be meant for another host
                path.mkdir(0o700, parents=True)  # or what the agent first puts there would be lost
        for name in self._mounts.names_for(path) if path.exists() else ():
            self._mounts.add(name, "--dev-bind", str(path.resolve()))

    def command(self, argv: Sequence[str]) -> list[str]:
        return self._command(self._mounts, argv)

    def setup_command(self, argv: Sequence[str]) -> list[str]:
        """A setup has no login. What it puts in its home, such as a Python, stays for the agent."""
        mounts = self._mounts.copy()
        self._give_home(mounts, self._setup_home)
        return self._command(mounts, argv)

    def _command(self, mounts: Mounts, argv: Sequence[str]) -> list[str]:
        return sandbox.command(*mounts.options(), "--chdir", str(self.root), "--", *argv)

    def _give_home(self, mounts: Mounts, folder: Path) -> None:
        remove_tree(folder)
        folder.mkdir(0o700)
        if not mounts.shows(self._home):  # unless `keep` or `sandbox_read` holds the real one
            mounts.bind(folder, self._home, writable=True)

    def forget_setup(self) -> None:
        remove_tree(self._setup_home)

    def lend_environments(self, env: Mapping[str, str]) -> dict[str, str]:
        """Have the checkout's stand in for those that the tree lacks, and put them on PATH."""
        tree = self._tree.path
        self._lent = [name for name in self._lent if provision.is_vacant(tree, name)]
        for name in self._lent:
            self._mounts.lend_or_copy((self.root / name).resolve(), tree / name, self.root / name)
        lent = [name for name in provision.ENVIRONMENTS if name in self._lent]
        return provision.activate(tree, provision.activate(self.root, env, lent), at=self.root)

    @property
    def additions(self) -> list[str]:
        """The paths that the sandbox puts into the tree, which are no part of the work."""
        return [*self._lent, *self._mounts.inside(self.root)]

    @contextmanager
    def logged_in(self, conversations: Path, tell: Callable[[str], None]) -> Iterator[None]:
        """Inside this block, `command` has the agent's home and its login."""
        mounts, home, name = self._mounts, self._home, self._agent["name"]
        with ExitStack() as stack:
            stack.callback(remove_tree, self._agent_home)
            self._give_home(mounts, self._agent_home)
            for made in self._setup_home.glob("*"):
                if not (mounts.shows(home) or mounts.has(home / made.name)):
                    mounts.lend_or_copy(made, self._agent_home / made.name, home / made.name)
            for state in state_folders(name, self._env):
                stack.enter_context(shared_folder(state, mounts, home, conversations, tell))
            if login := login_file(name, self._env):
                copy = self._agent_home / login.path.name
                remove_tree(copy)
                stack.enter_context(shared_login(login, copy))
                if mounts.shows(login.path):  # it lies in a shared folder, so it needs covering
                    if not login.path.exists():
                        login.path.write_text("{}")
                    for folder in mounts.names_for(login.path.parent):
                        mounts.bind(copy, folder / login.path.name, writable=True)
            yield


def _at_home(name: str, home: Path) -> Path:
    return Path(os.path.normpath(home / ("." if name == "~" else name.removeprefix("~/"))))
