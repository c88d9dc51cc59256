import json
import subprocess
import sys
from pathlib import Path

from tests.support.debian import bare_server


def test_p(tmp_path):
    with bare_server(tmp_path / "server") as server:
        inv = tmp_path / "inv.json"
        inv.write_text(
            json.dumps(
                {
                    "radar_hosts": {
                        "hosts": {"bare": {}},
                        "vars": {
                            "ansible_user": "root",
                            "ansible_ssh_args": f"-F {server.ssh_config}",
                            "radar_host_keys": [server.key.read_text()],
                            "radar_host_agents": {"codex": "0.177.4"},
                            "radar_host_environment": {
                                "NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt"
                            },
                        },
                    }
                }
            )
        )
        import time

        for a in (["--check"], [], [], ["--check"]):
            t = time.time()
            d = subprocess.run(
                [Path(sys.executable).with_name("ansible-playbook"), "-i", inv, "playbook.yml", *a],
                cwd="ansible",
                capture_output=True,
                text=True,
                stdin=subprocess.DEVNULL,
            )
            print(time.time() - t, d.stdout[-2500:], d.stderr[-1500:])
            assert not d.returncode
