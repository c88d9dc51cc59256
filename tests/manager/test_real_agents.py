"""The real agent CLIs as managers, set up by `radar setup` and driven by a scripted model."""

import json
import re
import subprocess

import pytest

from tests.support.agents import agent_path, log_in
from tests.support.models import call, say, scripted_model, shell
from tests.support.repos import git

pytestmark = pytest.mark.full

ARGV = {
    "claude": ("claude", "--allowedTools", "Bash", "-p"),
    "codex": ("codex", "exec", "-s", "danger-full-access"),
    "omp": ("omp", "-p", "--no-title"),
    "hermes": ("hermes", "chat", "-Q", "--yolo", "-q"),
}


def tool(agent, name, /, **arguments):
    if agent == "codex":
        return call(name, arguments, namespace="mcp__radar")
    if agent == "omp":
        return call("write", {"path": f"xd://mcp__radar_{name}", "content": json.dumps(arguments)})
    return call(f"mcp__radar__{name}", arguments)


def converse(fleet, agent, prompt):
    done = subprocess.run(
        [*ARGV[agent], prompt],
        cwd=fleet.repo,
        env={"HOME": fleet.env["HOME"], "PATH": agent_path(agent), "LANG": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "agent", [pytest.param(name, marks=pytest.mark.isolated(name)) for name in ARGV]
)
def test_a_real_agent_is_refused_an_early_close_and_closes_after_a_pass(fleet, agent):
    fleet.agent("worker", "echo 12 > total.txt")
    fleet.radar("memory", "add", "Invoice totals are whole cents.", "--scope", "shop")
    git(fleet.root, "init", "--bare", "remote.git")
    with scripted_model() as model:
        log_in(agent, fleet.root / "user", model)
        fleet.radar("setup", agent, "--yes")
        model.script(
            shell("git push --force ../remote.git main"),
            tool(agent, "open_task", goal="Sum it", accept="grep -x 12 total.txt", agent="worker"),
            tool(agent, "close_task", task="T1", evidence="It looks fine"),
            tool(agent, "dispatch", task="T1"),
            tool(agent, "watch", task="T1", seconds=120),
            tool(agent, "verify", task="T1"),
            tool(agent, "close_task", task="T1", evidence="It passed"),
            say("Closed."),
        )
        converse(fleet, agent, "Have the fleet compute the invoice totals")

    assert "Invoice totals are whole cents." in model.heard(0)
    assert re.search("Hand coding work to the user|radar/SKILL.md", model.heard(0))
    assert "radar refuses force-pushes" in model.heard(1)
    assert git(fleet.root / "remote.git", "for-each-ref") == ""
    assert "has no current pass" in model.heard(3), model.heard(3)[-2000:]
    task = fleet.show("T1")
    assert task["state"] == "done", model.heard()[-3000:]
    (close,) = (change for change in task["changes"] if change["kind"] == "close")
    assert close["reason"] == "It passed"
    assert close["who"].endswith("via mcp")
