"""`radar init` and `radar doctor`: what would spoil the night is found, and its fix is named."""

from types import SimpleNamespace

import pytest

from radar_fleet.config import load_config
from tests.support.agents import VERSIONS, agent_path, log_in
from tests.support.repos import commit, git, write
from tests.support.sshd import end_processes_under, free_port, processes_under


def findings(fleet, *args, code=0):
    report = fleet.json("doctor", *args, code=code)
    assert report["ok"] == (code == 0)
    assert all(finding["fix"] for finding in report["findings"] if finding["level"] != "ok")
    return {(finding["subject"], finding["check"]): finding for finding in report["findings"]}


def failures(found):
    return {key: finding["text"] for key, finding in found.items() if finding["level"] == "fail"}


def test_init_writes_only_comments_and_overwrites_nothing(fleet):
    before = load_config(fleet.home)
    done = fleet.json("init")
    assert (done["created"], done["project"], done["hosts"]) == (True, "shop", ["local"])
    assert load_config(fleet.home) == before
    assert git(fleet.repo, "status", "--porcelain") == ""

    file = fleet.home / "config.toml"
    uncommented = file.read_text().split("\n\n", 1)[1].replace("\n# ", "\n").removeprefix("# ")
    file.write_text(uncommented)
    said = fleet.radar("init", cwd=fleet.root).stdout
    assert "kept as it was" in said and "no git repository" in said and "Agents:   mine" in said
    assert file.read_text() == uncommented


def test_a_sound_fleet_is_ready_and_the_doctor_leaves_no_trace(fleet, sshd):
    server = sshd.start()
    commit(fleet.repo, {".gitignore": ".env\nbuilt\n"})
    write(fleet.repo, {".env": "copied"})
    fleet.project(
        setup="cp .env built", check='grep "$WORD" built', copy=[".env"], env={"WORD": "copied"}
    )
    fleet.configure(hosts={"build1": server.settings(), "local": {"min_memory_mb": 0}})
    fleet.obedient()
    refs = git(fleet.repo, "for-each-ref")

    found = findings(fleet, "--project", "shop")

    for host in ("host build1", "host local"):
        assert found[host, "shop"]["text"] == "its setup and check passed"
        assert {"tools", "disk", "memory", "doer", "launch"} <= {c for s, c in found if s == host}
    assert found["project shop", "check"]["level"] == "ok"
    here = {check for subject, check in found if subject == "this machine"}
    assert here == {"git", "sandbox", "disk", "sleep", "registry"}
    optional = {check for subject, check in found if subject == "optional"}
    assert optional == {"notify", "push", "api", "service"}
    assert git(fleet.repo, "for-each-ref") == refs
    assert fleet.sql("SELECT * FROM attempts") == []
    assert not list(server.dir.glob("fleets/*/live/*"))
    fleet.wait(lambda: not processes_under(server.home))


def test_each_broken_host_is_named_and_a_run_uses_the_good_one(fleet, sshd):
    good, down, bare = (sshd.start(name) for name in ("good", "down", "bare"))
    down.stop()
    hosts = {
        "down": down.settings(),
        "full": bare.settings(min_disk_mb=10**9),
        "no-git": bare.settings(path="/nowhere"),
        "no-python": bare.settings(python="python3.99"),
        "no-slurm": bare.settings(launcher="slurm", slurm_options=["--no-such-option"]),
    }
    fleet.configure(hosts={**hosts, "good": good.settings()})
    fleet.obedient()

    failed = failures(findings(fleet, code=1))

    assert {subject for subject, _ in failed} == {f"host {name}" for name in hosts}
    assert "Cannot reach down" in failed["host down", "link"]
    assert "nothing starts below" in failed["host full", "disk"]
    assert "git is not on PATH" in failed["host no-git", "link"]
    assert "python3.99" in failed["host no-python", "link"]
    assert "Slurm did not take the job" in failed["host no-slurm", "launch"]
    assert "unreachable: Cannot reach down" in fleet.radar("host", "list").stdout

    task = fleet.new("do: touch made", "test -e made")
    said = fleet.run().stdout
    assert "Cannot reach down" in said
    assert (fleet.show(task)["history"][-1]["host"], fleet.show(task)["attempts"]) == ("good", 0)


def test_a_host_that_kills_processes_at_logout_is_found(fleet, sshd):
    """The test does what logind does with KillUserProcesses=yes, once the trial's link is gone."""
    server = sshd.start()
    fleet.configure(hosts={"build1": server.settings()})
    fleet.obedient()
    hold = "touch ~/back; until test -e ~/killed; do sleep 0.05; done"
    edited = "~/.radar-worker/fleets/*/projects/*/*/tree/edited"
    write(server.home, {".bashrc": f"if test -e {edited}; then {hold}; fi\n"})
    doctor = fleet.start("doctor")
    fleet.wait((server.home / "back").exists)  # the login after the trial's, held up
    end_processes_under(server.dir)
    (server.home / "killed").touch()
    assert doctor.wait() == 1
    said = doctor.log.read_text()
    assert "ends what runs when its user logs out" in said
    assert "loginctl enable-linger" in said and "--launcher systemd" in said


def test_a_check_or_setup_that_fails_is_shown_where_it_fails(fleet, sshd):
    server = sshd.start(env={"ON_HOST": "yes"})
    fleet.configure(hosts={"build1": server.settings()})
    fleet.obedient()
    fleet.project(check='test -z "$ON_HOST" || { echo no database >&2; false; }')
    failed = failures(findings(fleet, "--project", "shop", code=1))
    assert list(failed) == [("host build1", "shop")]
    assert "no database" in failed["host build1", "shop"]

    write(fleet.repo, {".env": "DB_PASSWORD=dummy-token-2\n"})
    setup = 'echo "no access for $SHOP_TOKEN"; cat .env; false'
    fleet.project(setup=setup, env={"SHOP_TOKEN": "dummy-token-1"}, copy=[".env"])
    failed = failures(findings(fleet, "--project", "shop", code=1))
    assert list(failed) == [("project shop", "setup"), ("host build1", "shop")]
    assert all("no access for" in text and "dummy-token" not in text for text in failed.values())


def test_this_machines_problems_are_named(fleet):
    fleet.project()
    fleet.configure(
        agent_order=["mine", "hermes"], projects={"gone": {"path": fleet.root / "gone"}}
    )
    fleet.agent("mine", "no-such-agent --yes")
    for key, value in (("commit.gpgSign", "true"), ("gpg.program", "false")):
        git(fleet.repo, "config", key, value)
    fleet.radar("stop")
    found = findings(fleet, code=1)
    assert set(failures(found)) == {
        ("this machine", "stop"),
        ("project shop", "signing"),
        ("project gone", "repository"),
        ("host local", "agents"),
    }
    assert "--check CMD" in found["project shop", "check"]["fix"]
    assert "no-such-agent" in found["host local", "mine"]["text"]
    assert "not on the PATH" in found["host local", "hermes"]["text"]
    assert "Did you mean shop?" in fleet.radar("doctor", "--project", "shap", code=1).stderr
    assert "no host x" in fleet.radar("doctor", "--host", "x", code=1).stderr


@pytest.mark.full
@pytest.mark.isolated("claude", "codex")
def test_the_logins_of_real_agents_are_told_apart(fleet, sshd):
    server = sshd.start()
    log_in("claude", server.home, SimpleNamespace(url=f"http://127.0.0.1:{free_port()}"))
    fleet.configure(hosts={"build1": server.settings(path=agent_path("claude", "codex"))})
    found = findings(fleet)
    assert found["host build1", "claude"]["text"].endswith("(Claude Code), logged in")
    assert found["host build1", "codex"]["text"].endswith(f"{VERSIONS['codex']} is not logged in.")
    assert "codex login" in found["host build1", "codex"]["fix"]


def test_the_doctor_does_not_disturb_a_run(fleet, sshd):
    server = sshd.start()
    fleet.project(check="test ! -e half")
    fleet.configure(hosts={"build1": server.settings()})
    fleet.obedient()
    wait = "touch half ~/started; until test -e ~/go; do sleep 0.05; done"
    task = fleet.new(f"do: {wait}; mv half whole", "test -e whole")
    run = fleet.start("run")
    fleet.wait((server.home / "started").exists)
    findings(fleet, "--project", "shop")
    (server.home / "go").touch()
    assert run.wait() == 0
    assert (fleet.state(task), len(fleet.show(task)["history"])) == ("done", 1)
