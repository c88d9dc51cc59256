"""What an agent finds in a tree on a host that people also use."""

import pytest

from tests.support.models import say, shell
from tests.support.repos import commit, git, write


@pytest.mark.full
@pytest.mark.isolated("claude", "codex")
def test_start_up_files_hide_neither_the_workers_radar_nor_the_trees_tools(crew):
    models = crew.hire("claude", "codex", hosts=["build1"])
    rc = "export PATH=$HOME/bin:$PATH\n"
    decoys = dict.fromkeys(("bin/radar", "bin/lint"), "#!/bin/sh\necho decoy\n")
    write(crew.homes[0], {".bashrc": rc, ".profile": rc, **decoys})
    tool = "node_modules/.bin/lint"
    crew.project(setup=f"mkdir -p node_modules/.bin; echo echo own >{tool}; chmod +x {tool}")
    for agent, model in zip(("claude", "codex"), models, strict=True):
        model.script(shell(f"(lint; radar task) > {agent}.txt"), say("Done."))
        crew.new("Look around.", f"test -e {agent}.txt", "--agent", agent)
    crew.run()
    for agent in ("claude", "codex"):
        seen = (crew.repo / f"{agent}.txt").read_text()
        assert seen.startswith("own\n") and "Look around." in seen, agent


def test_what_one_agent_installed_is_gone_for_the_next(fleet, sshd):
    commit(fleet.repo, {"requirements.txt": "six\n", ".gitignore": "installed\n"})
    fleet.configure(hosts={"build1": sshd.start().settings(slots=1)})
    fleet.project(setup="cp requirements.txt installed")
    fleet.obedient()
    fleet.new("do: echo idna | tee requirements.txt > installed; radar ask 'So?'", "test -e never")
    fleet.run(code=3)
    fleet.new("do: cp installed seen", "test -e seen")
    fleet.run(code=3)
    assert git(fleet.repo, "show", "main:seen") == "six"
