"""The playbook, run over real SSH against a Debian that has nothing but sshd."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.debian import bare_server
from tests.support.repos import git

pytestmark = pytest.mark.full

ANSIBLE = Path(__file__).resolve().parents[2] / "ansible"
TOOLS = Path(sys.executable).parent
EXAMPLE = (ANSIBLE / "inventory.example.yml").read_text()
CODEX = re.search(r"codex: (\S+)", EXAMPLE)[1]


def ansible(home, program, *args):
    env = {"PATH": f"{TOOLS}:{os.defpath}", "HOME": str(home), "LANG": "C.UTF-8"}
    return subprocess.run(
        [TOOLS / program, *args],
        cwd=ANSIBLE,
        env=env | {"ANSIBLE_HOME": str(home / "ansible")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_the_playbook_passes_ansible_lint(tmp_path):
    done = ansible(tmp_path, "ansible-lint", "--offline", "--profile=production")
    assert done.returncode == 0, done.stdout


@pytest.mark.timeout(1200)
def test_the_playbook_takes_a_bare_server_to_one_that_lands_tasks(fleet):
    with bare_server(fleet.root / "server") as server:
        settings = {
            "ansible_user": "root",
            "ansible_ssh_args": f"-F {server.ssh_config}",
            "radar_host_keys": [server.key.read_text()],
            "radar_host_agents": {"codex": CODEX},
            "radar_host_environment": {"NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt"},
        }
        inventory = fleet.root / "inventory.json"
        inventory.write_text(json.dumps({"radar_hosts": {"hosts": {"bare": settings}}}))

        def changes(*flags):
            done = ansible(fleet.root, "ansible-playbook", "-i", inventory, "playbook.yml", *flags)
            assert done.returncode == 0, done.stdout
            return int(re.search(r"changed=(\d+)", done.stdout)[1])

        assert changes("--check") and not (server.root / "usr/bin/python3").exists()
        assert changes()
        assert changes() == 0
        assert changes("--check") == 0
        assert (server.root / "var/lib/systemd/linger/radar").exists()
        assert (server.root / "home/radar/.local/bin/codex").is_symlink()

        # A command stands in for the agent, which has no login there.
        fleet.obedient()
        fleet.configure(agent_order=["doer"])
        fleet.env["PATH"] += f":{TOOLS}"
        (host,) = fleet.json("host", "import", inventory, "--ssh-config", server.ssh_config)[
            "hosts"
        ]
        assert (host["ssh"], host["agents"]) == ("radar@bare", ["codex"])
        assert {finding["level"] for finding in host["findings"]} <= {"ok", "warn"}
        package = "~/.local/share/radar-agents/*/node_modules/@openai/codex/package.json"
        look = f"id -un; python3 -c 'import psutil' && type -P bwrap; grep -m1 version {package}"
        fleet.new(f"do: ({look}) > report", "test -s report")
        fleet.run()
    user, bwrap, version = git(fleet.repo, "show", "main:report").splitlines()
    assert (user, bwrap) == ("radar", "/usr/bin/bwrap") and CODEX in version
