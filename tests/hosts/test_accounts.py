"""Tasks land on servers as people really keep them, through SSH set-ups as they really are."""

import getpass
import os
import subprocess

import pytest

from tests.support.repos import git, write
from tests.support.sshd import free_port, make_key, registry_settings

TRANSPORTS = ["asyncssh", "openssh"]


def land_one_on_each(fleet, hosts, work="true"):
    """Returns what `work` printed on each host, as it landed."""
    fleet.configure(hosts={name: {**table, "slots": 1} for name, table in hosts.items()})
    fleet.obedient()
    tasks = {}
    for name in hosts:
        tasks[name] = fleet.new(f"do: ({work}) > on-{name}", f"test -e on-{name}")
        fleet.radar("dispatch", tasks[name], "--host", name)
    fleet.run()
    for name, task in tasks.items():
        assert [attempt["host"] for attempt in fleet.show(task)["history"]] == [name]
    return {name: git(fleet.repo, "show", f"main:on-{name}") for name in hosts}


def both_ways(server, **more):
    return {way: server.settings(transport=way, **more) for way in TRANSPORTS}


def link_of(fleet, name):
    findings = fleet.json("doctor", "--host", name, code=None)["findings"]
    return next(finding["text"] for finding in findings if finding["check"] == "link")


def test_tasks_land_through_two_jump_hosts_named_in_an_included_file(fleet, sshd):
    gates = [sshd.start("outer"), sshd.start("middle")]
    inner = sshd.start("inner")
    config = sshd.root / "main_config"
    config.write_text(
        f"Match originalhost inner\n ProxyJump outer,middle\nHost *\n Include {sshd.config}\n"
    )

    land_one_on_each(fleet, both_ways(inner, ssh_config=config))

    assert link_of(fleet, "asyncssh") == "inner, over asyncssh"
    logins = [(each.root / "log").read_text().count("Accepted") for each in (*gates, inner)]
    assert logins == logins[-1:] * 3


def test_tasks_land_on_an_account_whose_shell_is_fish(fleet, sshd):
    server = sshd.start(shell="fish")
    rc = "echo Welcome to fish\nstatus is-interactive; and set -x PATH ~/tools $PATH\n"
    write(server.home, {".config/fish/config.fish": rc, "tools/tool": "#!/bin/sh\necho found\n"})
    (server.home / "my python").symlink_to(server.settings()["python"])
    landed = land_one_on_each(fleet, both_ways(server, python="~/my python"), "tool")
    assert set(landed.values()) == {"found"}
    assert (
        "It is ready"
        in fleet.radar("host", "add", "third", "build1", "--ssh-config", sshd.config).stdout
    )


def test_tasks_land_on_an_account_that_prints_banners(fleet, sshd):
    (sshd.root / "banner").write_text("Authorised use only\n")
    server = sshd.start(options=[f"Banner {sshd.root}/banner"])
    noise = r"seq 20000; printf '\377\0\033[31mno line end'; echo 'Permission denied (joke)' >&2"
    write(server.home, {".bashrc": noise, ".profile": noise})
    greeting = subprocess.run(["ssh", "-F", sshd.config, "build1", "true"], capture_output=True)
    assert greeting.stdout.endswith(b"no line end") and b"Authorised" in greeting.stderr
    landed = land_one_on_each(fleet, both_ways(server), "seq 100000")
    assert {len(text.split()) for text in landed.values()} == {100_000}


@pytest.fixture
def ssh_agent(fleet, tmp_path_factory):
    socket = tmp_path_factory.mktemp("agent") / "s"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
    fleet.wait(socket.exists)
    fleet.env["SSH_AUTH_SOCK"] = str(socket)
    yield
    process.kill()
    process.wait()


def test_an_encrypted_key_works_through_the_agent_which_is_never_forwarded(fleet, sshd, ssh_agent):
    server = sshd.start(
        client=["IdentityAgent SSH_AUTH_SOCK", "ForwardAgent yes", "RequestTTY force"]
    )
    write(server.home, {".bashrc": "echo ${SSH_AUTH_SOCK:-none} >> ~/sockets\n"})
    subprocess.run(["ssh-add", "-q", sshd.key], env=fleet.env, check=True)
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", "dummy phrase", "-f", sshd.key], check=True)
    land_one_on_each(fleet, both_ways(server))
    assert set((server.home / "sockets").read_text().split()) == {"none"}

    subprocess.run(["ssh-add", "-q", "-D"], env=fleet.env, check=True)
    for way in TRANSPORTS:
        assert "accepted none of your SSH keys" in link_of(fleet, way)


def test_certificates_vouch_for_the_user_and_for_the_host(fleet, sshd):
    authority = make_key(sshd.root / "ca")
    sign = ["ssh-keygen", "-q", "-s", sshd.root / "ca", "-I", "test", "-n"]
    options = [f"TrustedUserCAKeys {sshd.root}/ca.pub", "AuthorizedKeysFile none"]
    server = sshd.start(known=False, options=options)
    subprocess.run([*sign, getpass.getuser(), f"{sshd.key}.pub"], check=True)
    subprocess.run([*sign, server.address, "-h", server.root / "key.pub"], check=True)
    server.stop()
    server.options.append(f"HostCertificate {server.root}/key-cert.pub")
    server.start()
    sshd.known_hosts.write_text(f"@cert-authority * {authority}")
    land_one_on_each(fleet, both_ways(server))


def test_a_destination_may_hold_a_user_and_a_port(fleet, sshd):
    server = sshd.start()
    config = sshd.config.read_text().replace("Host build1", "Host *")
    sshd.config.write_text(config.replace(f"Port {server.port}", f"Port {free_port()}"))
    target = f"{getpass.getuser()}@{server.address}:{server.port}"
    land_one_on_each(fleet, both_ways(server, ssh=target))


def test_settings_that_asyncssh_lacks_are_left_to_ssh(fleet, sshd):
    sshd.start("gate")
    proxied = sshd.start("proxied", client=[f"ProxyCommand ssh -F {sshd.config} -W %h:%p gate"])
    revoked = sshd.start("revoked", client=[f"RevokedHostKeys {sshd.root}/revoked/key.pub"])
    land_one_on_each(fleet, {"proxied": proxied.settings()})
    assert fleet.json("host", "add", "proxied")["transport"] == "openssh"

    fleet.configure(hosts={"revoked": revoked.settings()})
    assert "has changed or is revoked" in link_of(fleet, "revoked")


def test_more_attempts_than_sshd_allows_sessions_share_one_login(fleet, sshd):
    server = sshd.start(options=["MaxSessions 1", "MaxStartups 1"])
    fleet.configure(hosts={"build1": server.settings(slots=11)})
    meet = "touch ~/here-$RADAR_TASK; until [ $(ls ~/here-* | wc -l) = 11 ]; do sleep 0.2; done"
    fleet.agent("doer", f"{meet}; touch $RADAR_TASK")
    tasks = [fleet.new(f"Make T{n}", f"test -e T{n}") for n in range(1, 12)]
    fleet.run()
    assert {fleet.state(task) for task in tasks} == {"done"}
    assert (server.root / "log").read_text().count("Accepted") == 1


@pytest.fixture
def python310(tmp_path):
    folder = tmp_path / "python310"
    subprocess.run([os.environ["RADAR_TEST_PYTHON310"], "-m", "venv", folder], check=True)
    python = folder / "bin" / "python"
    assert subprocess.run([python, "-c", "import psutil"], capture_output=True).returncode
    return python


def processes_seen(fleet, server):
    task = fleet.new("do: touch ~/started; exec sleep 600", "test -e never")
    fleet.radar("dispatch", task)
    fleet.wait((server.home / "started").exists)
    seen = fleet.json("inspect", task)["evidence"]["processes"]
    fleet.radar("task", "cancel", task)
    return str(seen)


@pytest.mark.full
def test_tasks_land_on_a_host_with_python_3_10_and_no_psutil(fleet, sshd, python310):
    server = sshd.start()
    hosts = {"build1": server.settings(python=python310)}
    assert land_one_on_each(fleet, hosts, "$RADAR_PYTHON -V")["build1"].startswith("Python 3.10.")
    assert "sleep 600" in processes_seen(fleet, server)


@pytest.mark.full
def test_psutil_is_installed_where_the_shipped_copy_does_not_load(fleet, sshd, python310):
    server = sshd.start(env=registry_settings())
    land_one_on_each(fleet, {"build1": server.settings(python=python310)})
    for library in server.dir.glob("code/*/vendor/psutil/*.so"):
        library.write_text("built for another processor")
    assert "psutil is missing" in fleet.radar("doctor").stdout
    assert "psutil" not in fleet.radar("host", "add", "build1").stdout
    assert "sleep 600" in processes_seen(fleet, server)
