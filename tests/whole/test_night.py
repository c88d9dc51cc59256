"""One night as the guide tells it: three hosts, three projects, two real agents and forty tasks.

With `-s`, it prints every command and what the user saw.
"""

import contextlib
import json
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.support.agents import agent_path, log_in
from tests.support.models import scripted_model, usage_limit
from tests.support.repos import commit, git, make_repo, write
from tests.support.sshd import Pool, fingerprint, processes_under
from tests.whole import plot
from tests.whole.mirror import download, mirror
from tests.whole.projects import FEATURES, PROJECTS, SHOP

pytestmark = [
    pytest.mark.full,
    pytest.mark.isolated("claude", "codex", download),
    pytest.mark.timeout(1200),
]

NIGHT = 900
BLANKS = ("YOUR ANSWER", "try again", "TEXT")  # what a printed command leaves to the user


class User:
    """A laptop with an empty home, and three servers with the agents logged in."""

    def __init__(self, fleet, pool, indexes, models):
        self.fleet, self.pool = fleet, pool
        rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
        tools = fleet.root / "tools"
        tools.mkdir()
        (tools / "uv").symlink_to(Path(sys.executable).with_name("uv"))
        path = f"{tools}:{rust}/bin:{agent_path(*models)}"
        fleet.env["PATH"] = path
        write(fleet.env["HOME"], indexes)
        self.hosts = {name: pool.start(name, known=False) for name in ("ash", "elm", "oak")}
        for host in self.hosts.values():
            write(host.home, {**indexes, ".bashrc": f"export PATH={path}\n"})
            for agent, model in models.items():
                log_in(agent, host.home, model)
        self.repos = {each.name: fleet.root / "code" / each.name for each in PROJECTS}

    def radar(self, *args, project="shop"):
        began = time.monotonic()
        done = self.fleet.radar(*args, cwd=self.repos[project], code=None, timeout=NIGHT)
        took = f"exit {done.returncode}, {time.monotonic() - began:.1f} s"
        print(f"\n$ radar {shlex.join(map(str, args))}  # {took}\n{done.stdout}{done.stderr}")
        assert done.returncode == 0
        return done.stdout

    def shell(self, project, command):
        argv, folder = ["bash", "-ec", command], self.repos[project]
        return subprocess.run(argv, cwd=folder, env=self.fleet.env).returncode == 0

    def wait(self, query, *values):
        return self.fleet.wait(lambda: self.fleet.sql(query, *values), NIGHT)[0][0]

    def agents_at_work(self):
        return [p for p in self.fleet.processes() if _is_agent(p)]


def _is_agent(process):
    with contextlib.suppress(psutil.Error):
        return process.name() in ("claude", "codex")
    return False


def evening(user):
    for project in PROJECTS:
        outdated = SHOP.tests(plot.OUTDATED_TEST, 70) if project is SHOP else {}
        repo = make_repo(user.repos[project.name], project.tree() | outdated)
        assert user.shell(project.name, f"{project.install} && {project.check}")
        commit(repo, dict([plot.LISTS[project.name]]), "Plan the night")
    user.radar("init")
    for name, host in user.hosts.items():
        trust = ("--ssh-config", user.pool.config, "--fingerprint", fingerprint(host))
        said = user.radar("host", "add", name, *trust, "--slots", 2)
        assert "It is ready" in said and "not logged in" not in said
    for name, check in ((project.name, project.check) for project in PROJECTS):
        user.radar("project", "add", name, ".", "--check", check, project=name)
        user.radar("task", "import", plot.LISTS[name][0], project=name)
    assert user.radar("doctor", "--project", "shop").count("its setup and check passed") == 3
    goals = {task["id"]: task["goal"] for task in user.fleet.json("task", "list")}
    assert goals == {f"T{n}": plot.goal(n) for n in FEATURES}


def night(user, claude):
    fleet = user.fleet
    user.radar("run", "--detach", "--until", "8h")
    coordinator = psutil.Process(fleet.wait(lambda: fleet.json("status")["driver"])["pid"])

    name = user.wait("SELECT host FROM attempts WHERE state = 'live' AND started_at NOTNULL")
    user.hosts[name].stop()
    user.wait("SELECT 1 FROM hosts WHERE name = ? AND problem NOTNULL", name)
    assert name in user.radar("status")
    user.hosts[name].start()

    user.wait("SELECT 1 FROM attempts WHERE fault = 'usage_limit'")
    claude.recover(f"T{plot.HITS_THE_LIMIT}")

    user.wait("SELECT 1 FROM tasks WHERE project = 'shop' AND landed NOTNULL")
    coordinator.suspend()
    user.radar("status")
    fleet.wait(lambda: not user.agents_at_work(), NIGHT)
    coordinator.resume()

    write(user.repos["shop"], {"README.md": "Written at midnight.\n"})
    fleet.wait(lambda: user.shell("shop", "git add README.md && git commit -qm 'Add a README'"))
    user.wait("SELECT 1 FROM events WHERE kind = 'run_ended'")
    print((fleet.home / "run.log").read_text())


def morning(user):
    """Everything is cleared by a command that the report prints."""
    report = user.radar("report")
    assert report.startswith("33 of 40 landed")
    needs = {int(need["task"][1:]): need for need in user.fleet.json("report")["needs_you"]}
    assert set(needs) == {plot.ASKS, plot.HOPELESS, plot.CHEATS, plot.OUTDATED_TEST}
    assert all(f"$ {need['fix']}" in report for need in needs.values())
    look, refuse = re.findall(r"`(radar .*?)`", needs[plot.CHEATS]["reason"])
    assert "+++ b/tests/" in user.radar(*shlex.split(look)[1:])
    for command in (refuse, *(need["fix"] for n, need in needs.items() if n != plot.CHEATS)):
        words = shlex.split(command)[1:]
        user.radar(*(plot.HINT if word in BLANKS else word for word in words))
    user.radar("run")
    assert user.radar("report").startswith("40 of 40 landed")


def audit(user):
    fleet = user.fleet
    for project in PROJECTS:
        repo = user.repos[project.name]
        log = git(repo, "log", "--format=%(trailers:key=Radar-Task,valueonly)", "main").split()
        assert Counter(log) == Counter(f"T{n}" for n in project.features)
        for n in (0, *project.features):
            for path, text in (project.code(n, n) | project.tests(n, n)).items():
                assert (repo / path).read_text() == text
        assert git(repo, "status", "--porcelain") == f"M {plot.LISTS[project.name][0]}"
    shop, site = user.repos["shop"], user.repos["site"]
    assert sorted((shop / "CHANGES.md").read_text().splitlines()[1:]) == sorted(
        f"- {n}" for n in plot.CONFLICTING
    )
    assert git(shop, "show", "main:README.md") == "Written at midnight."
    assert 'name = "six"' in (shop / "uv.lock").read_text()
    assert "is-number" in (site / "package-lock.json").read_text()
    assert all(
        each["passes"] for each in json.loads((site / "prd.json").read_text())["userStories"]
    )

    charged = dict(fleet.sql("SELECT task, count(*) FROM attempts WHERE charged GROUP BY task"))
    once = (*plot.FALSE_ONCE, *plot.CHEATS_ONCE, plot.BREAKS_THE_CHECK)
    twice = (plot.CHEATS, plot.OUTDATED_TEST)
    earned = {**dict.fromkeys(once, 1), **dict.fromkeys(twice, 2), plot.HOPELESS: 6}
    for n, _ in charged.items() - earned.items():
        user.radar("logs", f"T{n}")
    assert charged == earned
    assert fleet.sql("SELECT 1 FROM attempts WHERE outcome = 'conflict'")
    used = fleet.sql("SELECT count(DISTINCT host), count(DISTINCT agent) FROM attempts")
    assert (used, fleet.events("error")) == ([(3, 2)], [])
    fleet.wait(lambda: not any(processes_under(host.dir) for host in user.hosts.values()))


def test_a_night_ends_with_every_task_proven_on_main(crew):
    with (
        contextlib.closing(Pool(crew.root / "ssh")) as pool,
        scripted_model() as claude,
        scripted_model() as codex,
        mirror(crew.root / "mirror") as indexes,
    ):
        claude.script(lambda: usage_limit(10), task=f"T{plot.HITS_THE_LIMIT}")
        for model in (claude, codex):
            plot.rehearse(model)
        user = User(crew, pool, indexes, {"claude": claude, "codex": codex})
        evening(user)
        night(user, claude)
        morning(user)
        audit(user)
