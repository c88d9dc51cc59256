"""What lands is all that the agent changed, and nothing else."""

import os

import pytest

from tests.night.stage import on_local, on_main
from tests.support.repos import commit, git, write

COMMIT = "git add -A; git -c user.name=a -c user.email=a@example.invalid commit -qm New"


def task(fleet, script, *flags):
    return fleet.new(f"Work\ndo: {script}", "test -f done", *flags)


def landed(fleet):
    return git(fleet.repo, "show", "--format=", "--name-only", "main").split("\n")


def outcomes(fleet):
    return [attempt["outcome"] for attempt in fleet.show("T1")["history"]]


def test_the_files_of_a_scaffolders_repository_land_as_ordinary_files(fleet):
    on_local(fleet, slots=1)
    commit(fleet.repo, {"old/file": "old\n", "was-a-file": "old\n"})
    steps = [
        f"git init -q app; (cd app; echo a > a; echo junk | tee junk > .gitignore; {COMMIT})",
        "git init -q app/deep; echo b > app/deep/b",
        "git init -q new/bare; echo c > new/bare/c; git init -q empty",
        "git init -q old; echo new > old/file",
        "rm was-a-file; git init -q was-a-file; echo d > was-a-file/d",
    ]
    task(fleet, "; ".join([*steps, "touch done"]))
    fleet.run()
    assert landed(fleet) == [
        *("app/.gitignore", "app/a", "app/deep/b", "done", "new/bare/c", "old/file"),
        *("was-a-file", "was-a-file/d"),
    ]
    assert "app/deep" in fleet.show("T1")["history"][0]["detail"]

    fleet.new("Look\ndo: find . -name .git > found", "test -f found")
    fleet.run()
    assert on_main(fleet, "found") == "./.git"


@pytest.mark.parametrize(
    ("mess", "said"),
    [
        ("git clone -q . theirs", "theirs is a git repository of its own"),
        ("git worktree add -q second", "second is a git repository of its own"),
        ("mkdir .GIT; touch .GIT/file", ".GIT/file"),
        ("rm -rf $PWD/../own/objects", "git "),
    ],
    ids=["clone", "worktree", "refused path", "no snapshot"],
)
def test_work_that_cannot_be_saved_whole_goes_back_with_the_reason(fleet, mess, said):
    on_local(fleet)
    told = "grep -q 'could not be saved whole'"
    fleet.agent("doer", f"touch done; {told} && touch mended || {{ touch lost; {mess}; }}")
    fleet.new("Work", "test -f done")
    fleet.run()
    assert outcomes(fleet) == ["incomplete", "passed"]
    assert landed(fleet) == ["done", "mended"]
    failure = fleet.show("T1")["history"][0]["failure"]
    assert said in failure
    (kept,) = fleet.root.glob("host/fleets/*/projects/*/*/tree/lost")
    assert str(kept.parent) in failure
    assert "saved whole" in fleet.radar("task", "show", "T1").stdout


@pytest.mark.parametrize("end", ["true", "exit 1", "radar ask Why"])
def test_nothing_later_lands_part_of_a_tree(fleet, end):
    on_local(fleet)
    before = fleet.main()
    task(fleet, f"touch done; mkdir .GIT; touch .GIT/file; {end}")
    fleet.radar("dispatch", "T1")
    fleet.radar("collect", "--wait")
    fleet.radar("task", "edit", "T1", "--accept", "test -e done")
    for command in (("verify", "T1"), ("task", "done", "T1"), ("integrate",)):
        fleet.radar(*command, code=None)
    assert fleet.main() == before

    if "ask" in end:
        fleet.radar("task", "answer", "T1", "Because.")
    fleet.agent("doer", "true")
    fleet.run(code=3)
    assert fleet.main() == before


def test_files_that_the_agent_made_unreadable_are_saved(fleet):
    if not os.getuid():  # modes do not hold for root
        drop = ("setpriv", "--bounding-set=-dac_override,-dac_read_search")
        fleet.command = (*drop, *fleet.command)
    on_local(fleet)
    commit(fleet.repo, {"old/file": "old\n"})
    task(fleet, "mkdir shut; echo x | tee shut/a old/file > b; chmod 0 b shut old; touch done")
    fleet.run()
    assert landed(fleet) == ["b", "done", "old/file", "shut/a"]


@pytest.mark.parametrize(
    ("attribute", "content"),
    [
        ("text eol=lf", b"int x;\r\n"),
        ("ident", b"$Id: old $\n"),
        ("working-tree-encoding=UTF-16LE-BOM", "int x;\n".encode("utf-16")),
    ],
)
def test_an_attribute_newer_than_a_file_does_not_rewrite_it(fleet, attribute, content):
    on_local(fleet)
    (fleet.repo / "a.c").write_bytes(content)
    commit(fleet.repo, {})
    write(fleet.repo, {".gitattributes": f"*.c {attribute}\n"})
    git(fleet.repo, "update-index", "--add", ".gitattributes")
    git(fleet.repo, "commit", "-qm", "Attributes")
    task(fleet, "touch -d tomorrow a.c; touch done")
    fleet.run()
    assert landed(fleet) == ["done"]


def test_a_reused_tree_keeps_no_line_ends_of_an_attribute_that_is_gone(fleet):
    on_local(fleet, slots=1)
    commit(fleet.repo, {".gitattributes": "*.c eol=crlf\n", "a.c": "int x;\n"})
    fleet.new("First\ndo: sleep 1.1; touch first", "test -f first")
    fleet.run()
    commit(fleet.repo, {".gitattributes": None})
    task(fleet, "touch -d tomorrow a.c; touch done")
    fleet.run()
    assert landed(fleet) == ["done"]


def test_the_git_settings_of_the_hosts_user_change_no_file(fleet):
    on_local(fleet)
    (fleet.repo / "link").symlink_to("a")
    commit(fleet.repo, {".gitattributes": "b filter=loud\n", "a": "a\n", "b": "b\n"})
    settings = '[core]\nautocrlf = true\nsymlinks = false\n[filter "loud"]\nsmudge = tr a-z A-Z\n'
    write(fleet.root / "user", {".gitconfig": settings})
    task(fleet, "rm a b link; git checkout -q .; touch done")
    fleet.run()
    assert landed(fleet) == ["done"]
