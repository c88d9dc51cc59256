"""Reading Ansible inventories with the real ansible-inventory."""

import os
import sys
from pathlib import Path

import pytest

from radar_fleet.errors import RadarError
from radar_fleet.hosts.inventory import read_inventory
from tests.support.repos import write

pytestmark = pytest.mark.full

EXAMPLE = Path(__file__).resolve().parents[2] / "ansible" / "inventory.example.yml"

INI = """\
laptop ansible_connection=local
[web]
web[01:02] ansible_user=deploy
[gpu]
big ansible_host=::1 ansible_port=2222 ansible_ssh_private_key_file=big.pem
[all_servers:children]
web
gpu
"""


@pytest.fixture(autouse=True)
def ansible(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    monkeypatch.setenv("HOME", str(tmp_path))


def test_servers_that_the_playbook_prepared_are_reached_as_its_account():
    assert [entry[:2] for entry in read_inventory(EXAMPLE)] == [
        ("build1", "radar@build1.example.org"),
        ("build2", "radar@build2.example.org"),
    ]


@pytest.mark.parametrize("text", [INI, INI.replace("\n", "\r\n\r\n")], ids=["lf", "crlf"])
def test_ranges_groups_and_variable_files_are_read_as_ansible_reads_them(tmp_path, text):
    write(tmp_path, {"hosts": text, "group_vars/gpu.yml": "ansible_user: ml\n"})
    assert read_inventory(tmp_path / "hosts") == [
        ("web01", "deploy@web01", []),
        ("web02", "deploy@web02", []),
        ("big", "ssh://ml@[::1]:2222", ["ansible_ssh_private_key_file"]),
    ]


def test_a_group_and_an_account_can_be_chosen(tmp_path):
    write(tmp_path, {"hosts": INI})
    entries = read_inventory(tmp_path / "hosts", "web", "me")
    assert [entry.ssh for entry in entries] == ["me@web01", "me@web02"]


@pytest.mark.parametrize(
    ("text", "group", "said"),
    [
        (None, None, "There is no inventory"),
        ("[web\nweb1\n", None, "Ansible cannot read"),
        ("laptop ansible_connection=local\n", None, "no host that is reached over SSH"),
        (INI, "gpus", "Did you mean gpu"),
        ("a ansible_host='{{ address }}'\n", None, "ansible_host of a is a template"),
    ],
)
def test_an_unusable_inventory_is_refused_with_its_cause(tmp_path, text, group, said):
    if text:
        write(tmp_path, {"hosts": text})
    with pytest.raises(RadarError, match=said):
        read_inventory(tmp_path / "hosts", group)
