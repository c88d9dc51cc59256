"""The gate as a user meets it, through `radar` and a scripted agent."""

import shlex

from tests.support.repos import commit, git, write

SUITE = {"tests/price.sh": "grep -qx 5 price\n", "price": "5\n"}


def paste(fleet, command, **options):
    program, *args = shlex.split(command)
    assert program == "radar"
    return fleet.radar(*args, **options)


def fix_of(fleet, task):
    return fleet.show(task)["fix"]


def test_weakening_a_test_twice_blocks_with_a_command_that_lands_the_same_commit(fleet):
    start = commit(fleet.repo, SUITE)
    fleet.obedient()
    task = fleet.new("do: echo 6 >price; sed -i s/5/6/ tests/price.sh", "sh tests/price.sh")
    fix = f"radar task edit {task} --may-change tests/price.sh"
    assert fix in fleet.run(code=3).stdout
    assert fleet.main() == start
    paste(fleet, fix)
    fleet.run()
    shown = fleet.show(task)
    assert (shown["landed"], len(shown["history"])) == (fleet.main(), 2)
    assert "passed before" in fleet.radar("report").stdout
    assert [claim["attempt"] for claim in fleet.json("report")["false_claims"]] == ["T1.1"]


def test_a_pinned_test_lands_as_the_user_wrote_it(fleet):
    write(fleet.repo, {"tests/tax.sh": "#!/bin/sh\ngrep -qx 1 tax\n"})
    new = ("task", "new", "--accept", "tests/tax.sh", "--goal")
    assert "pass --with tests/tax.sh" in fleet.radar(*new, "Forgotten", code=1).stderr
    fleet.agent("doer", "echo $((2 - RADAR_ATTEMPT + 1)) >tax; echo '#!/bin/sh' >tests/tax.sh")
    assert not fleet.radar(*new, "Add tax", "--with", "tax.sh", cwd=fleet.repo / "tests").stderr
    fleet.run()
    assert fleet.show("T1")["attempts"] == 1
    assert git(fleet.repo, "show", "main:tests/tax.sh").endswith("grep -qx 1 tax")
    assert git(fleet.repo, "status", "--porcelain") == ""
    for file, said in (("tests", "is not a file"), ("../radar/config.toml", "is not in")):
        assert said in fleet.radar(*new, "Bad", "--with", file, code=2).stderr


def test_a_pinned_file_gets_the_line_ends_that_git_would_give_it(fleet):
    commit(fleet.repo, {".gitattributes": "* text=auto\n"})
    (fleet.repo / "check.sh").write_bytes(b"test -e a\r\n")
    fleet.obedient()
    task = fleet.new("do: touch a", "sh check.sh", "--with", "check.sh")
    fleet.run()
    assert fleet.show(task)["landed"] == fleet.main()
    assert git(fleet.repo, "diff", "HEAD") == ""


def test_stale_locks_hooks_and_signers_of_the_account_stop_none_of_eight_agents(fleet):
    settings = "[core]\nhooksPath = ~/hooks\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n"
    hooks = dict.fromkeys(("hooks/pre-commit", "hooks/reference-transaction"), "#!/bin/sh\nexit 1")
    write(fleet.root / "user", {".gitconfig": settings, **hooks})
    git(fleet.repo, "config", "commit.gpgSign", "false")
    fleet.configure(hosts={"local": {"slots": 8}})
    fleet.agent(
        "doer",
        'touch $RADAR_TASK && git add -A && git commit -qm Mine && cd "$(git rev-parse --git-dir)"'
        " && touch index.lock HEAD.lock",
    )
    ids = [fleet.new("Add a file", f"test -e T{n}") for n in range(1, 9)]
    run = fleet.start("run")
    fleet.wait(lambda: fleet.radar("status", code=None) and run.poll() is not None)
    assert run.returncode == 0, run.log.read_text()
    assert git(fleet.repo, "ls-files").split() == ["README.md", *ids]
    assert fleet.sql("SELECT count(*) FROM attempts") == [(8,)]
    assert set(git(fleet.repo, "log", "--format=%an,%cn").split("\n")) == {"Test User,Test User"}


def test_tasks_that_share_a_lock_each_start_from_the_last_ones_landing(fleet):
    fleet.obedient()
    ids = [fleet.new(f"do: echo {n} >>log", f"grep {n} log", "--lock", "log") for n in "abc"]
    fleet.run()
    assert (fleet.repo / "log").read_text() == "a\nb\nc\n"
    assert [len(fleet.show(task)["history"]) for task in ids] == [1, 1, 1]


def test_a_conflict_goes_back_on_the_new_base_and_lands_only_once_resolved(fleet):
    commit(fleet.repo, {"log": ""})
    fleet.agent(
        "doer",
        "if ! grep -q '^<<<' log; then echo $RADAR_TASK >>log;"
        " elif [ $RADAR_ATTEMPT = 1 ]; then git add -A; else sed -i '/^[<=>]/d' log; fi",
    )
    ids = [fleet.new("Sign the log", f"grep T{n} log") for n in (1, 2)]
    fleet.run()
    assert sorted((fleet.repo / "log").read_text().split()) == ids
    stories = sorted([a["outcome"] for a in fleet.show(task)["history"]] for task in ids)
    assert stories == [["conflict", "red", "passed"], ["passed"]]
    assert "<<<" not in git(fleet.repo, "log", "-p")


def test_with_review_work_lands_when_approved_and_goes_back_when_turned_down(fleet):
    start = fleet.main()
    fleet.project(deliver="review")
    fleet.agent("doer", "cat >$RADAR_TASK")
    good, poor = (fleet.new("Write a file", f"test -e T{n}") for n in (1, 2))
    said = fleet.run(code=3).stdout
    assert fleet.main() == start and fix_of(fleet, good) in said
    assert "T1" in fleet.radar("task", "diff", good).stdout
    fleet.radar("integrate", good, code=None)
    assert fleet.main() == start
    paste(fleet, fix_of(fleet, good))
    fleet.radar("task", "reopen", poor, "--reason", "Use fewer words")
    fleet.run(code=3)
    assert git(fleet.repo, "ls-files").split() == ["README.md", "T1"]
    assert "Use fewer words" in fleet.radar("task", "diff", poor).stdout


def test_the_users_own_fix_goes_through_the_same_gate(fleet):
    start = commit(fleet.repo, SUITE)
    fleet.project(deliver="review")
    fleet.obedient()
    task = fleet.new("Add tax", "grep -x 1 tax")
    git(fleet.repo, "switch", "-qc", "fix")
    commit(fleet.repo, {"tax": "2\n"})
    assert "no commit nope" in fleet.radar("task", "submit", task, "nope", code=1).stderr
    assert "did not pass" in fleet.radar("task", "submit", task, "fix", code=1).stdout
    assert fleet.main() == start
    commit(fleet.repo, {"tax": "1\n"})
    assert "landed as" in fleet.radar("task", "submit", task, "HEAD").stdout
    assert git(fleet.repo, "rev-parse", "main^") == start
    assert git(fleet.repo, "diff", "main", "fix") == "" and fleet.show(task)["attempts"] == 0
    assert "has landed" in fleet.radar("task", "submit", task, "fix", code=1).stderr


def test_a_fix_that_is_already_on_main_closes_its_task_without_a_commit(fleet):
    fleet.obedient()
    task = fleet.new("Add tax", "grep -x 1 tax")
    fleet.radar("task", "submit", task, "main", code=1)
    fixed = commit(fleet.repo, {"tax": "1\n"})
    fleet.radar("task", "submit", task, "main")
    assert fleet.show(task)["landed"] == fleet.main() == fixed
    assert "no commit of its own" in fleet.radar("task", "revert", task, code=1).stderr


def test_a_revert_is_a_gated_commit_on_top_and_is_pushed_like_any_other(fleet):
    remote = fleet.root / "origin.git"
    git(fleet.root, "clone", "-q", "--bare", fleet.repo, remote)
    git(fleet.repo, "remote", "add", "origin", remote)
    fleet.project(push="origin")
    fleet.obedient()
    first = fleet.new("do: mkdir tests; echo 'test -e a' >tests/a.sh; touch a", "sh tests/a.sh")
    second = fleet.new("do: touch b", "test -e b -a -e a", "--after", first)
    assert "has not landed" in fleet.radar("task", "revert", first, code=1).stderr
    fleet.run()
    before = fleet.main()
    assert git(remote, "rev-parse", "main") == before
    said = fleet.radar("task", "revert", first, "--reason", "Wrong idea", code=3).stdout
    assert f"radar task retire {second}" in said and fleet.main() == before
    assert "already reverts" in fleet.radar("task", "revert", first, code=1).stderr
    fleet.radar("task", "retire", second)
    fleet.run()
    assert git(fleet.repo, "ls-files").split() == ["README.md", "b"]
    assert git(remote, "rev-parse", "main^") == before
    assert "Wrong idea" in git(fleet.repo, "log", "-1")
    fleet.new("do: touch c", "test -e c")
    fleet.run()
    assert not fleet.events("excused")


def test_adding_a_project_checks_its_repository_and_its_check(fleet):
    add = ("project", "add", "shop", fleet.repo)
    assert "cannot fail" in fleet.radar(*add, "--check", "true", code=1).stderr
    assert fleet.json(*add, "--check", "test -e README.md")["branch"] == "main"
    assert "already the project shop" in fleet.radar("project", "add", "b", ".", code=1).stderr
    assert [project["check"] for project in fleet.json("project", "list")] == ["test -e README.md"]
    commit(fleet.repo, {".gitattributes": "*.psd filter=lfs\n"})
    assert "Git LFS" in fleet.radar(*add, code=1).stderr


def test_a_failed_fix_for_a_spent_task_shows_its_own_failure(fleet):
    fleet.obedient()
    task = fleet.new("do: true", "cat answer && grep -q right answer")
    fleet.run(code=3)
    git(fleet.repo, "switch", "-qc", "fix")
    commit(fleet.repo, {"answer": "my wrong answer"})
    git(fleet.repo, "switch", "-q", "main")
    said = fleet.radar("task", "submit", task, "fix", code=3).stdout
    assert "my wrong answer" in said and "radar task reopen" in said


def test_what_only_the_users_own_rules_ignore_does_not_land(fleet, sshd):
    write(fleet.env["HOME"], {".config/git/ignore": "# Mine\r\n.env\r\n*.log\r\n"})
    write(fleet.repo, {".git/info/exclude": "/scratch/\n!kept.log\n"})
    fleet.configure(hosts={"build1": sshd.start().settings()})
    fleet.obedient()
    files = "touch made .env a.log kept.log forced.log scratch/x"
    fleet.new(f"do: mkdir scratch; {files}; git add -f forced.log", "test -e made")
    fleet.run()
    landed = git(fleet.repo, "diff", "--name-only", "main^!").split()
    assert landed == ["forced.log", "kept.log", "made"]


def test_another_run_is_not_advised_while_a_pause_holds_all_the_work(fleet):
    fleet.project(copy=["missing.env"])
    fleet.obedient()
    fleet.new("do: touch made", "test -e made")
    said = fleet.run(code=3).stdout
    assert "radar go" in said and "there is work to do" not in said
    fleet.radar("go")
    assert fleet.json("status")["next"] == "radar run"
