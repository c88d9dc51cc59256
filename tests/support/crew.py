"""A pytest plugin: the `crew` fixture is a `fleet` with real agent binaries and scripted models.

@pytest.mark.full
@pytest.mark.isolated("claude", "codex")  # add `ordinary=True` to give up root
def test_a_task_lands(crew):
    claude, codex = crew.hire("claude", "codex", hosts=["build1"])  # no hosts: `local`
    claude.script(shell("touch a.txt"), say("Done."), task="T1")
    crew.new("Make the file.", "test -f a.txt")
    crew.run()
"""

import contextlib
import tempfile
from pathlib import Path

import pytest

from radar_fleet.system.files import remove_tree
from tests.support.agents import agent_path, log_in
from tests.support.fleet import Fleet
from tests.support.models import scripted_model
from tests.support.sshd import Pool


class Crew(Fleet):
    def __init__(self, root, stack):
        super().__init__(root)
        self.servers = {}  # the SSH hosts, by name
        self.homes = []  # where the agents are logged in
        self._stack = stack

    def hire(self, *agents, hosts=(), **host_settings):
        """Log the agents in on each host, and return their models. The first agent goes first."""
        path = agent_path(*agents)
        if hosts:
            pool = Pool(self.root / "ssh")
            self._stack.callback(pool.close)
            self.servers = {name: pool.start(name) for name in hosts}
            for name, server in self.servers.items():
                self.configure(hosts={name: server.settings(path=path, **host_settings)})
        else:
            self.env["PATH"] = path
        self.homes = [server.home for server in self.servers.values()] or [self.root / "user"]
        models = [self._stack.enter_context(scripted_model()) for _ in agents]
        for name, model in zip(agents, models, strict=True):
            self.configure(agents={name: {"stagger": "0s"}})
            for home in self.homes:
                log_in(name, home, model)
        self.configure(agent_order=list(agents))
        return models


@pytest.fixture
def crew():
    # Not under /tmp, which the agents' own sandboxes leave writable.
    root = Path(tempfile.mkdtemp(prefix="crew", dir="/var/tmp"))
    with contextlib.ExitStack() as stack:
        stack.callback(remove_tree, root)
        made = Crew(root, stack)
        stack.callback(made.close)
        yield made
        made.finish()
