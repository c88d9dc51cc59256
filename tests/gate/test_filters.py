"""Work lands in the form that the user's git filters give it, or waits."""

import base64
import sys

import pytest

from tests.night.stage import on_local, on_main
from tests.support.repos import commit, git, write

# Like transcrypt, it reads its key from the checkout's settings.
CLEAN = 'key=$(git config --local crypt.key) && echo "$key$(base64 -w0)"'
SMUDGE = "cut -c4- | base64 -d"

# A long-running filter that stores files in capitals.
PROCESS = r"""
import sys
source, sink = sys.stdin.buffer, sys.stdout.buffer
def read():
    parts = []
    while size := int(source.read(4) or sys.exit(), 16):
        parts.append(source.read(size - 4))
    return b"".join(parts)
def send(*parts):
    sink.write(b"".join(b"%04x%s" % (len(p) + 4, p) for p in parts) + b"0000")
    sink.flush()
read(), send(b"git-filter-server\n", b"version=2\n")
read(), send(b"capability=clean\n", b"capability=smudge\n")
while read():
    content = read()
    send(b"status=success\n"), send(content.upper()), send()
"""


def sealed(text):
    return "KEY" + base64.b64encode(f"{text}\n".encode()).decode()


def set_filter(fleet, **settings):
    for name, value in settings.items():
        git(fleet.repo, "config", f"filter.crypt.{name}", value)


@pytest.fixture
def vault(fleet):
    on_local(fleet)
    git(fleet.repo, "config", "crypt.key", "KEY")
    set_filter(fleet, clean=CLEAN, smudge=SMUDGE)
    commit(fleet.repo, {".gitattributes": "*.secret filter=crypt\n", "old.secret": "hunter2\n"})
    return fleet


def task(fleet, script, *flags, accept="test -f done"):
    return fleet.new(f"Work\ndo: {script}; touch done", accept, *flags)


def held(fleet):
    """Why the task waits, after a run that landed nothing."""
    before = fleet.main()
    fleet.run(code=3)
    assert fleet.main() == before
    return fleet.show("T1")["reason"]


def test_the_filtered_commit_is_checked_and_lands_and_nobody_else_sees_plain_text(vault):
    commit(vault.repo, {"other.secret": "first\n", "moved.secret": "third\n"})
    script = "cp old.secret seen.txt; echo one > new.secret; echo two > other.secret"
    accept = "grep -q KEY new.secret && grep -q KEY old.secret"
    task(vault, f"{script}; mv moved.secret there.secret", accept=accept)
    vault.run()
    stored = [on_main(vault, f"{name}.secret") for name in ("new", "other", "there")]
    assert stored == [sealed("one"), sealed("two"), sealed("third")]
    assert on_main(vault, "seen.txt") == sealed("hunter2")
    assert (vault.repo / "new.secret").read_text() == "one\n"
    assert git(vault.repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("place", ["shop/.git/info/attributes", "user/.config/git/attributes"])
def test_attributes_that_no_commit_carries_count(vault, place):
    write(vault.root, {place: "*.env filter=crypt\n"})
    task(vault, "echo one > a.env")
    vault.run()
    assert on_main(vault, "a.env") == sealed("one")


def test_a_process_filter_is_run_while_the_checkout_is_on_a_branch_without_it(vault):
    vault.project(branch="main")
    write(vault.root, {"filter.py": PROCESS})
    git(vault.repo, "switch", "-qc", "early", "main~")
    set_filter(vault, process=f"{sys.executable} {vault.root}/filter.py", required="true")
    task(vault, "echo one > new.secret")
    vault.run()
    assert on_main(vault, "new.secret") == "ONE"


def test_a_filter_that_only_strips_lets_files_be_edited(vault):
    set_filter(vault, clean="sed /output/d", smudge="cat")
    commit(vault.repo, {"old.secret": "cell one\n"})
    task(vault, "printf 'output\\ncell two\\n' >> old.secret")
    vault.run()
    assert on_main(vault, "old.secret") == "cell one\ncell two"


def test_no_retry_or_second_check_filters_a_file_twice(vault):
    vault.project(deliver="review")
    first = "echo one > a.secret; echo draft > b.secret"
    vault.agent(
        "doer", f"if [ -e a.secret ]; then echo two > b.secret; touch done; else {first}; fi"
    )
    vault.new("Work", "test -f done")
    vault.run(code=None)
    vault.radar("task", "edit", "T1", "--accept", "test -e done")
    vault.radar("verify", "T1")
    vault.radar("task", "done", "T1")
    vault.run()
    assert [on_main(vault, f"{name}.secret") for name in "ab"] == [sealed("one"), sealed("two")]


@pytest.mark.parametrize("passes_on", [False, True])
def test_edited_ciphertext_waits(vault, passes_on):
    if passes_on:  # as transcrypt does with what looks like its own output
        set_filter(vault, clean="cat", smudge="head -n 1 | " + SMUDGE)
    task(vault, "echo password >> old.secret", "--may-change", "old.secret")
    assert "old.secret was edited in the form" in held(vault)


@pytest.mark.parametrize(
    ("clean", "said"),
    [("echo locked >&2; false", "locked"), ("true", "leaves nothing"), (None, "not set up")],
)
def test_work_waits_for_a_filter_that_does_not_work_and_lands_once_it_does(vault, clean, said):
    git(vault.repo, "config", "--remove-section", "filter.crypt")
    if clean:
        set_filter(vault, clean=clean)
    task(vault, "echo one > new.secret")
    assert said in held(vault)
    set_filter(vault, clean=CLEAN, smudge=SMUDGE)
    vault.radar("task", "reopen", "T1", "--reason", "mended")
    vault.run()
    assert on_main(vault, "new.secret") == sealed("one")
    assert len(vault.show("T1")["history"]) == 1


def test_a_file_that_its_filter_rejects_can_go_back_to_the_agent(vault):
    set_filter(vault, clean="grep valid", smudge="cat")
    vault.agent("doer", "{ test -e a.secret && echo valid || echo torn; } > new; mv new a.secret")
    vault.new("Work", "test -f a.secret")
    assert "cancel the task" in held(vault)
    vault.radar("task", "cancel", "T1")
    vault.radar("task", "reopen", "T1", "--reason", "The file is torn.")
    vault.run()
    assert on_main(vault, "a.secret") == "valid"


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("rm .gitattributes", ".gitattributes"),
        ("echo '*.secret filter=other' > .gitattributes", ".gitattributes"),
        ("echo '*.env filter=crypt' >> .gitattributes", ".gitattributes"),
        ("mv old.secret old.txt", "old.txt"),
    ],
    ids=["dropped", "swapped", "added", "renamed"],
)
def test_only_the_user_lets_work_change_what_is_filtered(vault, script, path):
    task(vault, f"{script}; echo one | tee new.secret > a.env")
    assert held(vault).startswith(path)
    vault.radar("task", "edit", "T1", "--may-change", path)
    vault.run()
    assert on_main(vault, "new.secret") == sealed("one")
    assert on_main(vault, "a.env") == (sealed("one") if "*.env" in script else "one")


def test_the_works_version_of_a_filters_script_is_not_run(vault):
    commit(vault.repo, {"tools/seal": f"#!/bin/sh\n{CLEAN}\n"})
    set_filter(vault, clean="./tools/seal")
    task(vault, "printf '#!/bin/sh\\ncat\\n' > tools/seal; echo one > new.secret")
    assert "tools/seal is run by one of your git filters" in held(vault)
    vault.radar("task", "edit", "T1", "--may-change", "tools/seal")
    vault.run()
    assert on_main(vault, "new.secret") == sealed("one")


def test_a_pinned_file_is_filtered_once_and_before_it_reaches_a_host(vault):
    write(vault.repo, {"pinned.secret": "one\n"})
    task(vault, "cp pinned.secret seen.txt", "--with", "pinned.secret")
    vault.run()
    assert on_main(vault, "pinned.secret") == on_main(vault, "seen.txt") == sealed("one")


def test_the_users_own_commit_is_not_filtered_again(vault):
    task(vault, "true")
    git(vault.repo, "switch", "-qc", "mine")
    commit(vault.repo, {"new.secret": "one\n", "done": ""})
    git(vault.repo, "switch", "-q", "main")
    vault.radar("task", "submit", "T1", "mine")
    assert on_main(vault, "new.secret") == sealed("one")


def test_a_filter_that_trunk_gains_after_the_check_is_applied(vault):
    task(vault, "echo one > a.env")
    for command in (("dispatch", "T1"), ("collect", "--wait"), ("verify", "T1")):
        vault.radar(*command)
    commit(vault.repo, {".gitattributes": "*.secret filter=crypt\n*.env filter=crypt\n"})
    vault.run()
    assert on_main(vault, "a.env") == sealed("one")
