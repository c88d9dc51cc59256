"""Bad input gets one clear message with the next step, and nothing is lost or overwritten."""

import re
import subprocess

import pytest

from tests.support.fleet import RADAR
from tests.support.repos import git

NEW = ("task", "new", "--goal", "do: touch a", "--accept", "test -f a")


@pytest.mark.parametrize(
    ("task", "code", "said"),
    [
        ("T9", 1, "There is no task T9"),
        ("nine", 2, "not a task id"),
        ("9" * 30, 2, "not a task id"),
    ],
)
def test_a_wrong_id(fleet, task, code, said):
    for command in (["task", "show"], ["dispatch"]):
        error = fleet.radar(*command, task, code=code).stderr
        assert said in error
        assert "radar task list" in error


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"verify_slot = 2", "Did you mean verify_slots?"),
        (b"deadline = 5", 'a duration such as "90s"'),
        (b"[hosts.a]\nslots = -1", "hosts.a.slots: must be above zero"),
        (b"[projects.shop]", "projects.shop.path: is missing"),
        (b"lease = ", "is not valid TOML"),
        ("lease = '1m'".encode("utf-16"), "Save it as UTF-8"),
        (b"#" * 2_000_000, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_config(fleet, text, said):
    (fleet.home / "config.toml").write_bytes(text)
    error = fleet.radar("status", code=1).stderr
    assert said in error
    assert "config.toml" in error
    assert (fleet.home / "config.toml").read_bytes() == text


def test_a_config_saved_on_windows_reads_like_a_clean_one(fleet):
    text = '\ufeffsandbox = "ON"\n\n[agents.mine]\ncommand = """\ntouch a\ntouch b\n"""\n'
    (fleet.home / "config.toml").write_text(text, newline="\r\n")
    fleet.radar(*NEW)
    fleet.run()
    assert git(fleet.repo, "ls-files").split() == ["README.md", "a", "b"]


def test_no_repository_and_no_commits(fleet):
    folder = fleet.root / "empty"
    folder.mkdir()
    assert "not in a git repository" in fleet.radar(*NEW, cwd=folder, code=1).stderr
    git(folder, "init")
    assert "no commit" in fleet.radar(*NEW, cwd=folder, code=1).stderr
    assert fleet.json("task", "list") == []


def test_no_agent(fleet):
    fleet.radar(*NEW)
    report = fleet.run(code=3).stdout
    assert "agent" in report
    assert "radar doctor" in report
    assert (fleet.state("T1"), fleet.show("T1")["attempts"]) == ("open", 0)


def test_an_unknown_host_key(fleet, sshd):
    fleet.configure(hosts={"build1": sshd.start(known=False).settings()})
    fleet.obedient()
    fleet.radar(*NEW)
    report = fleet.run(code=3).stdout
    assert "The host key of build1 is not known. Run `" in report
    assert sshd.known_hosts.read_text() == ""
    assert fleet.state("T1") == "open"


def test_a_corrupt_registry_is_left_as_it_is_and_its_backup_is_named(fleet):
    fleet.obedient()
    fleet.radar(*NEW)
    fleet.run()
    file = fleet.home / "registry.db"
    damaged = b"rubbish!" * 512 + file.read_bytes()[4096:]
    file.write_bytes(damaged)

    errors = [fleet.radar(*command, code=1).stderr for command in (["status"], NEW, ["run"])]

    (backup,) = (fleet.home / "backups").iterdir()
    assert all("damaged" in error and str(backup) in error for error in errors)
    assert file.read_bytes() == damaged
    backup.replace(file)
    assert fleet.show("T1")["goal"] == "do: touch a"


def test_a_registry_from_a_newer_version_is_left_as_it_is(fleet):
    fleet.radar(*NEW)
    fleet.sql("PRAGMA user_version = 999")
    before = (fleet.home / "registry.db").read_bytes()
    assert "Upgrade radar-fleet" in fleet.radar(*NEW, code=1).stderr
    assert (fleet.home / "registry.db").read_bytes() == before


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("radar/config.toml", ["status"]),
        ("shop/list.json", ["task", "import", "list.json"]),
        ("shop/list.toml", ["task", "import", "list.toml"]),
        ("shop/test_big.py", [*NEW, "--with", "test_big.py"]),
        ("radar/memory/note.md", ["memory", "search", "--local", "word"]),
    ],
)
def test_a_file_of_gigabytes_is_refused_with_little_memory(fleet, file, command):
    (path := fleet.root / file).parent.mkdir(exist_ok=True)
    with path.open("wb") as sparse:
        sparse.truncate(8 << 30)
    capped = ["prlimit", f"--data={256 << 20}", *RADAR, *command]

    done = subprocess.run(capped, cwd=fleet.repo, env=fleet.env, capture_output=True, text=True)

    assert re.search(r"over (the limit|\d+ MB)", done.stderr), done.stderr
    assert path.stat().st_size == 8 << 30
    path.unlink()
