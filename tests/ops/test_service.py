"""The systemd units, checked by systemd and run under a real user manager."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.fleet import Fleet
from tests.support.repos import write
from tests.support.systemd import user_manager

UNITS = Path(__file__).resolve().parents[2] / "deploy" / "systemd"


@pytest.fixture
def manager(fleet):
    with user_manager(Path(fleet.env["HOME"])) as running:
        fleet.env |= running.env
        yield running


def verify(folder, home):
    units = sorted(path for path in folder.iterdir() if path.is_file())
    assert len(units) == 3
    env = {"PATH": os.defpath, "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    argv = ["systemd-analyze", "--user", "--recursive-errors=no", "verify", *units]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.full
def test_the_plain_units_pass_systemd_analyze(tmp_path):
    write(tmp_path, {".local/bin/radar": "#!/bin/sh\n"})
    verify(UNITS, tmp_path)


@pytest.mark.full
def test_the_service_lands_tasks_and_its_restart_spares_a_working_agent(tmp_path):
    fleet = Fleet(tmp_path / 'a "home" at 100% $HOME')
    home = Path(fleet.env["HOME"])
    fleet.configure(sandbox="off")
    fleet.agent("slow", "touch ~/started; until test -e ~/go; do sleep 0.1; done; touch made")
    with user_manager(home) as manager:
        fleet.env |= manager.env
        folder = Path(fleet.json("service", "install")["folder"])
        verify(folder, home)
        assert manager("is-enabled", "radar.service") == "enabled"
        task = fleet.new("Make it", "test -e made")
        fleet.wait((home / "started").exists)
        first = psutil.Process(int(manager.show("radar.service", "MainPID")))
        assert first.environ()["RADAR_HOME"] == str(fleet.home)

        fleet.radar("service", "install")
        assert not first.is_running()
        (home / "go").touch()
        fleet.wait(lambda: fleet.state(task) == "done")
        assert len(fleet.show(task)["history"]) == 1

        assert len(fleet.json("service", "remove")["removed"]) == 3
        assert manager.show("radar.service", "ActiveState") == "inactive"
        assert not list(folder.rglob("radar*"))


@pytest.mark.full
def test_the_nightly_timer_replaces_the_service_and_its_run_lands_tasks(fleet, manager):
    fleet.obedient()
    fleet.radar("service", "install")
    folder = fleet.json("service", "install", "--nightly", "2:05", "--until", "23:59")["folder"]
    verify(Path(folder), fleet.root)
    assert manager.show("radar.service", "ActiveState") == "inactive"
    assert manager.show("radar.service", "UnitFileState") == "disabled"
    assert manager.show("radar-nightly.timer", "ActiveState") == "active"
    assert manager.show("radar-nightly.timer", "TimersCalendar").count("OnCalendar") == 1
    assert " 02:05:00 " in manager.show("radar-nightly.timer", "NextElapseUSecRealtime")

    task = fleet.new("do: touch made", "test -e made")
    manager("start", manager.show("radar-nightly.timer", "Unit"))
    fleet.wait(lambda: manager.show("radar-nightly.service", "ActiveState") != "active")
    assert manager.show("radar-nightly.service", "Result") == "success"
    assert fleet.state(task) == "done"


@pytest.mark.full
def test_secrets_stay_out_of_the_units_and_missing_ones_are_named(fleet, manager):
    fleet.project(pass_env=["SHOP_TOKEN"])
    fleet.env |= {"SHOP_TOKEN": "dummy-token", "SSH_AUTH_SOCK": f"{fleet.root}/ssh-x/agent.12"}
    done = fleet.json("service", "install", "--nightly", "23:00")
    assert "cannot see SHOP_TOKEN" in done["warnings"][-1]
    assert "SSH agent" in done["warnings"][-2]
    assert not any("dummy-token" in f.read_text() for f in Path(done["folder"]).rglob("*.conf"))

    (fleet.home / "service.env").write_text("SHOP_TOKEN=dummy-token\r\n")
    assert "SHOP_TOKEN" not in fleet.radar("service", "install").stdout
    coordinator = psutil.Process(int(manager.show("radar.service", "MainPID")))
    assert coordinator.environ()["SHOP_TOKEN"] == "dummy-token"


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--nightly", "25:00"], 2, "not a time of day"),
        (["--nightly", "23:00\nExecStart=x"], 2, "not a time of day"),
        (["--nightly", ""], 2, "not a time of day"),
        (["--until", "07:00"], 2, "Pass --nightly"),
        ([], 1, "No systemd user manager"),
    ],
)
def test_an_installation_that_cannot_work_writes_nothing(fleet, flags, code, said):
    fleet.env["XDG_RUNTIME_DIR"] = str(fleet.root)
    assert said in fleet.radar("service", "install", *flags, code=code).stderr
    assert os.listdir(fleet.env["HOME"]) == []
