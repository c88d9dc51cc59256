"""`radar host add`, `list`, `drain` and `remove`, against real OpenSSH servers."""

import os
import signal
import sys
import tomllib
from pathlib import Path

import pytest

from radar_fleet.config import Host
from radar_fleet.operations.new_host import slots_for
from tests.support.repos import write
from tests.support.sshd import fingerprint, make_key

WAITER = "touch ~/started; until test -e ~/go; do sleep 0.05; done; touch made"


def saved(fleet):
    file = fleet.home / "config.toml"
    return tomllib.loads(file.read_text()).get("hosts", {}) if file.exists() else {}


def add(fleet, sshd, *args, **options):
    return fleet.radar("host", "add", *args, "--ssh-config", sshd.config, **options)


def test_adding_finds_the_terminals_path_and_the_logins_and_keeps_comments(fleet, sshd):
    server = sshd.start(env={"ANTHROPIC_API_KEY": "dummy-key"})
    claude = '#!/bin/sh\n[ $1 = --version ] && echo 9.1 || [ "$ANTHROPIC_API_KEY" ]\n'
    write(
        server.home,
        {
            ".bashrc": "case $- in *i*) ;; *) return;; esac\nPATH=~/.nvm/bin:$PATH\n",
            ".nvm/bin/node": "#!/bin/sh\necho codex-cli 1.2.3\n",
            ".nvm/bin/codex": "#!/usr/bin/env node\n",
            ".nvm/bin/claude": claude,
        },
    )
    mine = '# Mine.\r\ndeadline = "1h"  # long enough\r\n'
    (fleet.home / "config.toml").write_bytes(mine.encode())

    added = fleet.json("host", "add", "build1", "--ssh-config", sshd.config)

    found = {finding["check"]: finding for finding in added["findings"]}
    assert found["codex"]["text"] == "codex-cli 1.2.3, logged in"
    assert found["claude"]["text"] == "9.1 is not logged in."  # its paid key would be withheld
    assert "claude auth login" in found["claude"]["fix"]
    assert found["launch"]["level"] == "ok"
    assert str(server.home / ".nvm/bin") in added["path"].split(":")
    assert (fleet.home / "config.toml").read_bytes().startswith(mine.encode())
    assert saved(fleet) == {"build1": {"ssh_config": str(sshd.config), "slots": added["slots"]}}
    (listed,) = fleet.json("host", "list")
    assert (listed["state"], listed["agents"]) == ("reached", ["claude", "codex"])
    assert not list(server.dir.glob("fleets/*/live/*"))


@pytest.mark.parametrize(
    ("cpus", "gigabytes", "slots"),
    [(8, 64, 8), (8, 7, 3), (1, 1, 1), (96, 512, 16)],
)
def test_slots_follow_the_cpus_and_the_memory(cpus, gigabytes, slots):
    facts = {"cpus": cpus, "memory_free": gigabytes << 30}
    assert slots_for(Host("build1"), facts) == slots


def test_new_keys_of_a_jump_host_and_its_target_are_stored_only_once_confirmed(fleet, sshd):
    gate = sshd.start("gate", known=False, client=["HashKnownHosts yes"])
    inner = sshd.start("inner", known=False, client=["ProxyJump gate", "HashKnownHosts yes"])
    sshd.known_hosts.write_text("# no line end after this")
    fleet.obedient()

    refused = add(fleet, sshd, "inner", "--fingerprint", fingerprint(inner), code=1).stderr
    assert f"--fingerprint {fingerprint(gate)}" in refused
    assert (sshd.known_hosts.read_text(), saved(fleet)) == ("# no line end after this", {})
    assert "Accepted" not in (gate.root / "log").read_text()

    add(fleet, sshd, "inner", *(f"--fingerprint={fingerprint(each)}" for each in (gate, inner)))
    assert [line[:3] for line in sshd.known_hosts.read_text().splitlines()] == ["# n", "|1|", "|1|"]
    assert "transport" not in saved(fleet)["inner"]
    task = fleet.new("do: touch made", "test -e made")
    fleet.run()
    assert fleet.show(task)["history"][0]["host"] == "inner"


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1), (signal.SIGINT, 1)])
def test_a_terminal_is_asked_about_a_new_key(fleet, sshd, answer, code):
    server = sshd.start(known=False)
    keyboard, terminal = os.openpty()
    process = fleet.start("host", "add", "build1", "--ssh-config", sshd.config, stdin=terminal)
    fleet.wait(lambda: "Trust it?" in process.log.read_text())
    if answer == signal.SIGINT:
        process.send_signal(answer)
    else:
        os.write(keyboard, f"{answer}\n".encode())
    assert process.wait() == code
    os.close(keyboard), os.close(terminal)
    assert f"ED25519 {fingerprint(server)}" in process.log.read_text()
    assert bool(sshd.known_hosts.read_text()) == bool(saved(fleet)) == (code == 0)


@pytest.mark.parametrize("transport", ["asyncssh", "openssh"])
def test_a_run_skips_hosts_with_unknown_or_changed_keys_and_names_them(fleet, sshd, transport):
    careless = ["StrictHostKeyChecking no"]
    new = sshd.start("new", known=False, client=careless)
    changed = sshd.start("changed", known=False, client=careless)
    sshd.trust(changed, make_key(sshd.root / "old"))
    known = sshd.known_hosts.read_text()
    fleet.configure(hosts={s.name: s.settings(transport=transport) for s in (new, changed)})
    fleet.obedient()
    task = fleet.new("do: touch made", "test -e made")

    said = fleet.run(code=3).stdout
    assert "host key of new is not known" in said and "radar host add new" in said
    assert "host key of changed has changed" in said
    refused = add(fleet, sshd, "changed", "--fingerprint", fingerprint(changed), code=1).stderr
    assert "host key of changed has changed" in refused
    assert fleet.show(task)["attempts"] == 0
    assert sshd.known_hosts.read_text() == known
    assert not new.dir.exists() and not changed.dir.exists()


def test_a_changed_key_of_a_jump_host_is_named_as_such(fleet, sshd):
    sshd.trust(sshd.start("gate", known=False), make_key(sshd.root / "old"))
    sshd.start("inner", client=["ProxyJump gate"])
    assert "host key of gate has changed" in add(fleet, sshd, "inner", code=1).stderr


def test_a_config_that_keeps_no_keys_is_refused(fleet, sshd):
    server = sshd.start(client=["UserKnownHostsFile /dev/null", "StrictHostKeyChecking no"])
    refused = add(fleet, sshd, "build1", "--fingerprint", fingerprint(server), code=1).stderr
    assert "keeps no host key for build1" in refused


def test_a_newer_python_beside_an_old_one_is_chosen(fleet, sshd):
    tools = sshd.root / "tools"
    write(tools, {"python3": "#!/bin/sh\nexit 1\n"})
    for name in ("sh", "bash", "git", "seq", "sed", "timeout", "printenv", "id", "sleep"):
        (tools / name).symlink_to(f"/usr/bin/{name}")
    server = sshd.start(env={"PATH": tools})
    write(server.home, {".profile": f"PATH={tools}:~/.pyenv/bin\n"})
    assert "No Python 3.10 or newer" in add(fleet, sshd, "build1", code=1).stderr

    (server.home / ".pyenv/bin").mkdir(parents=True)
    (server.home / ".pyenv/bin/python3.11").symlink_to(Path(sys.executable).resolve())
    add(fleet, sshd, "build1")
    assert saved(fleet)["build1"]["python"] == str(server.home / ".pyenv/bin/python3.11")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["me@build1"], "Name it first"),
        (["build1", "--", "-oProxyCommand=x"], "not a destination"),
        (["build1", "ssh build1"], "not a destination"),
        (["build1", "--slots", "0"], "above zero"),
        (["build1", "--dir", ""], "--dir is empty"),
        (["build1", "--ssh-config", "missing"], "no SSH config"),
    ],
)
def test_bad_arguments_are_refused_before_any_connection(fleet, sshd, args, said):
    sshd.start()
    assert said in fleet.radar("host", "add", "--ssh-config", sshd.config, *args, code=2).stderr
    assert saved(fleet) == {}


def test_a_host_that_cannot_be_used_is_not_saved(fleet, sshd):
    sshd.start("down").stop()
    sshd.start("locked", options=["AuthorizedKeysFile none"])
    sshd.start("cramped")
    assert "Connection refused" in add(fleet, sshd, "down", code=1).stderr
    assert "accepted none of your SSH keys" in add(fleet, sshd, "locked", code=1).stderr
    assert "cannot write to" in add(fleet, sshd, "cramped", "--dir=/dev/null/x", code=1).stderr
    assert saved(fleet) == {}


def test_a_drained_host_finishes_its_work_and_is_not_removed_before(fleet, sshd):
    old, new = sshd.start("old"), sshd.start("new")
    fleet.configure(hosts={"old": old.settings(), "new": new.settings(drain=True)})
    fleet.obedient()
    first = fleet.new(f"do: {WAITER}", "test -e made")
    fleet.radar("dispatch", first)
    fleet.wait((old.home / "started").exists)

    assert fleet.json("host", "drain", "old")["attempts"] == ["T1.1"]
    fleet.radar("host", "drain", "new", "--undo")
    assert "only copy" in fleet.radar("host", "remove", "old", code=1).stderr
    assert "cannot be moved" in fleet.radar("host", "add", "old", "new", code=1).stderr
    rows = [row.split() for row in fleet.radar("host", "list").stdout.splitlines()]
    assert rows[1] == ["old", "old", "1/4", "-", "drained"]

    second = fleet.new("do: touch more", "test -e more")
    (old.home / "go").touch()
    fleet.run()
    assert [fleet.show(task)["history"][0]["host"] for task in (first, second)] == ["old", "new"]
    fleet.radar("host", "remove", "old")
    assert "Did you mean new?" in fleet.radar("host", "drain", "neu", code=1).stderr
    assert "this machine" in fleet.radar("host", "remove", "new").stdout
    assert "no other" in fleet.radar("host", "remove", "local", code=1).stderr


def test_the_task_of_a_host_removed_by_force_lands_elsewhere(fleet, sshd):
    fleet.leaves_processes = True
    gone, other = sshd.start("gone"), sshd.start("other")
    fleet.configure(lease="2s", hosts={"gone": gone.settings(), "other": other.settings()})
    fleet.obedient()
    (other.home / "go").touch()
    task = fleet.new(f"do: {WAITER}", "test -e made")
    fleet.radar("dispatch", task, "--host", "gone")
    fleet.radar("host", "remove", "gone", "--force")
    fleet.run()
    assert (fleet.state(task), fleet.show(task)["attempts"]) == ("done", 0)


def test_the_first_server_does_not_strand_work_on_this_machine(fleet, sshd):
    sshd.start()
    fleet.configure(sandbox="off")
    fleet.obedient()
    task = fleet.new(f"do: {WAITER}", "test -e made")
    fleet.radar("dispatch", task)
    assert "will still finish T1.1" in add(fleet, sshd, "build1").stdout
    Path(fleet.env["HOME"], "go").touch()
    fleet.run()
    assert [attempt["host"] for attempt in fleet.show(task)["history"]] == ["local"]

    fleet.radar("host", "remove", "local")
    fleet.radar("host", "add", "local", "--slots", "3")
    assert saved(fleet)["local"] == {"slots": 3}


@pytest.mark.full
def test_an_inventory_adds_the_hosts_that_answer_and_names_the_rest(fleet, sshd):
    sshd.start("one"), sshd.start("two").stop()
    inventory = fleet.root / "hosts.ini"
    inventory.write_text("[build]\ntwo\nfirst ansible_host=one\n")
    fleet.env["PATH"] += f":{Path(sys.executable).parent}"
    done = fleet.json("host", "import", inventory, "--ssh-config", sshd.config, code=1)
    assert list(done["failed"]) == ["two"]
    assert {name: host["ssh"] for name, host in saved(fleet).items()} == {"first": "one"}
