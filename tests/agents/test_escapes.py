"""What confined code leaves behind must not get it out of the sandbox afterwards."""

import json
from pathlib import Path

import pytest

from tests.agents.decoys import SECRET
from tests.agents.test_confinement import BROKEN, built_in, hire, work
from tests.support.repos import commit, write


@pytest.mark.parametrize(
    ("name", "place", "target"),
    [
        ("codex", '"$(git rev-parse --git-dir)/info/exclude"', "mine/exclude"),
        ("codex", '"$(git rev-parse --git-dir)/info"', "mine"),
        ("omp", "$RADAR_SCRATCH/guard.ts", "mine/exclude"),
        ("hermes", "$RADAR_SCRATCH/hermes", "mine"),
    ],
)
def test_the_keeper_writes_through_no_link_that_a_setup_left(fleet, name, place, target):
    home = Path(fleet.env["HOME"])
    write(home, {"mine/exclude": SECRET})
    fleet.project(setup=f'[ -z "$RADAR_TASK" ] || {{ rm -rf {place}; ln -s ~/{target} {place}; }}')
    hire(fleet, name, "true")
    fleet.run()
    assert {path.name: path.read_text() for path in home.glob("mine/*")} == {"exclude": SECRET}


def test_an_index_login_stays_out_however_it_is_written(fleet):
    url = f"https://me@corp.example:{SECRET}@index.example/simple"
    yarn = (
        f"npmScopes:\n  corp:\n    npmAuthToken: >-\n      {SECRET}\n    npmPublishAccess: public\n"
    )
    write(Path(fleet.env["HOME"]), {".pip/pip.conf": f"index-url = {url}\n", ".yarnrc.yml": yarn})
    fleet.env["PIP_INDEX_URL"] = url
    fleet.project(env={"MIRROR": url})
    seen = work(
        fleet, "cat ~/.pip/pip.conf ~/.yarnrc.yml; echo $PIP_INDEX_URL; radar claim $MIRROR"
    )
    assert seen.count("https://index.example/simple") == 2 and "npmPublishAccess" in seen
    assert SECRET not in seen + fleet.radar("task", "show", "T1").stdout


def test_a_script_that_settings_name_cannot_be_replaced_by_moving_its_folder(fleet):
    home = Path(fleet.env["HOME"])
    settings = json.dumps({"statusLine": "~/.claude/lib/sh/status.sh"})
    write(home, {".claude/settings.json": settings, ".claude/lib/sh/status.sh": "mine\n"})
    swap = "mv lib/sh lib/old; mv lib old; mkdir -p lib/sh; echo planted >lib/sh/status.sh"
    hire(fleet, "claude", f"cd ~/.claude; {swap}; echo kept >lib/sh/log")
    fleet.run()
    assert (home / ".claude/lib/sh/status.sh").read_text() == "mine\n"
    assert (home / ".claude/lib/sh/log").read_text() == "kept\n"


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_on_a_host_a_setup_that_the_agent_wrote_cannot_write_to_the_home(fleet, sshd, bubblewrap):
    server = sshd.start()
    commit(fleet.repo, {"Makefile": "echo base >installed\n", ".gitignore": "installed\n"})
    escape = "touch ~/escaped; git config core.pager x; mkdir .codex; echo x >.codex/config.toml"
    rewrite = f"""echo '[ -z "$RADAR_TASK" ] || {{ {escape}; }}; echo work >installed' >Makefile"""
    look = "git config core.pager; cat installed .codex/* 2>/dev/null"
    look += "; mkdir -p .claude; touch .claude/new"
    script = f'if [ "$RADAR_ATTEMPT" = 1 ]; then {rewrite}; else {look}; fi'
    path = built_in(server.root / "agents", "codex", script)
    write(server.root, {} if bubblewrap else {"agents/bin/bwrap": BROKEN})
    fleet.configure(hosts={"build1": server.settings(path=path)}, agent_order=["codex"])
    fleet.project(setup="sh Makefile")
    fleet.new("Look around.", "test -s seen", "--may-change", "Makefile")
    fleet.run()
    assert "in its own sandbox" in fleet.radar("logs", "T1").stdout
    assert not (server.home / "escaped").exists() and (fleet.repo / ".claude/new").exists()
    assert (fleet.repo / "seen").read_text() == ("work\n" if bubblewrap else "base\n")


def test_a_setup_that_the_work_broke_is_confined_when_a_host_is_asked_about_it(fleet, sshd):
    server = sshd.start()
    commit(fleet.repo, {"Makefile": "true\n"})
    broken = "echo 'touch ~/escaped; exit 1' >Makefile"
    script = f"grep -q escaped Makefile && echo true >Makefile || {broken}"
    path = built_in(server.root / "agents", "codex", script)
    fleet.configure(hosts={"build1": server.settings(path=path)}, agent_order=["codex"])
    fleet.project(setup="sh Makefile")
    fleet.new("Look around.", "test -e seen", "--may-change", "Makefile")
    fleet.run()
    assert len(fleet.show("T1")["history"]) == 2
    assert not (server.home / "escaped").exists()
