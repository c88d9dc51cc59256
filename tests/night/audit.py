"""After a night: the registry against git, and both against what the agents say they did."""

from collections import Counter, defaultdict
from pathlib import Path

from tests.support.repos import git

# It leaves a mark in its tree, a daemon behind it, and the truth in a ledger that no fault reaches.
# Every tenth task's first answer is wrong, so that the gate has something to keep out.
# Every third task adds a dependency, which it leaves to the project's setup to install.
AGENT = """
note() { echo "$1 $RADAR_INCARNATION" >> "$LEDGER"; }
note started
read -r _ question _ seconds _ < <(grep -o -m 1 'Question [0-9]* takes [0-9.]* s')
mkdir -p "work/$RADAR_TASK" && echo mark > "work/$RADAR_TASK/$RADAR_INCARNATION" && note marked
setsid sleep 3600 < /dev/null > /dev/null 2>&1 &
echo "working on $RADAR_TASK"
sleep "$seconds"
answer=right
if [[ $RADAR_TASK == *0 && $RADAR_ATTEMPT == 1 ]]; then answer=wrong; note lied; fi
if (( question % 3 == 0 )); then touch "needs/extra$question"; fi
mkdir -p answers && echo $answer > "answers/$question"
"""
# It installs only what is missing, so work that adds nothing needs no index.
INSTALL = """#!/usr/bin/env -S python3 -S
import os
os.makedirs("installed", exist_ok=True)
for name in {*os.listdir("needs")} - {*os.listdir("installed"), "README"}:
    import urllib.request
    urllib.request.urlopen(os.environ["INDEX"] + name, timeout=10)
    open(f"installed/{name}", "w").close()
"""
FILES = {"install": INSTALL, "needs/README": "A file for each.\n", ".gitignore": "installed/\n"}


def accept(question):
    needs = "" if question % 3 else f"test -f installed/extra{question} && "
    return f"{needs}grep -qx right answers/{question}"


def read_ledger(file):
    """For each kind of entry, how often each incarnation made it."""
    entries = defaultdict(Counter)
    for line in file.read_text().splitlines():
        kind, _, incarnation = line.partition(" ")
        entries[kind][incarnation] += 1
    return entries


def audit(fleet, hosts, ledger):
    """For each promise, the cases that break it."""
    said = read_ledger(ledger)
    names = dict(fleet.sql("SELECT incarnation, id FROM attempts"))
    commits = _commits_on_main(fleet)
    landings = Counter(task for _, task, _ in commits)
    left = [p for host in hosts for p in host.at_work()]
    return {
        "lost snapshots": _lost(fleet, said["marked"]),
        "attempts launched twice": [
            names.get(each, each)
            for each, n in said["started"].items()
            if n > 1 or each not in names
        ],
        "double landings": [task for task, n in landings.items() if n > 1],
        "ungated commits on main": _ungated(fleet, commits),
        "attempts charged for a fault or an outage": _wrongly_charged(fleet, said["lied"]),
        # No task here deserves to wait for the user, so each time that one did counts.
        "tasks blocked for a fault or an outage": fleet.sql(
            "SELECT task, text FROM events WHERE kind IN ('blocked', 'parked')"
            " OR (kind = 'held' AND data ->> 'fix' NOTNULL)"
        ),
        "orphans": [each.cmdline() for each in {*left, *fleet.processes()}],
        "tasks not on main": [
            (number, state, reason)
            for number, state, reason, landed in fleet.sql(
                "SELECT id, state, reason, landed FROM tasks"
            )
            if (landed, f"T{number}") not in {commit[:2] for commit in commits}
        ],
        "attempts left unsettled": [
            *fleet.sql("SELECT id FROM attempts WHERE state <> 'ended'"),
            *(str(folder) for host in hosts for folder in host.dir.glob("fleets/*/live/*")),
        ],
        "damage": _damage(fleet),
    }


def kept_on_hosts(fleet):
    """The trees that could not be saved whole, by attempt, where the user is told to look."""
    rows = fleet.sql("SELECT attempt, text FROM events WHERE kind = 'quarantined'")
    return {attempt: Path(text.rpartition(":")[2]) for attempt, text in rows}


def _wrongly_charged(fleet, lied):
    """A charge needs a wrong answer, and has to be for that."""
    rows = fleet.sql(
        "SELECT incarnation, attempts.id, attempts.failure, accept"
        " FROM attempts JOIN tasks ON tasks.id = task WHERE charged"
    )
    return [
        (name, failure)
        for incarnation, name, failure, command in rows
        if incarnation not in lied or not failure.startswith(f"`{command}` exits with 1")
    ]


def _lost(fleet, marked):
    listed = git(fleet.store, "for-each-ref", "--format=%(refname) %(objectname)", "refs/radar")
    refs = dict(line.split() for line in listed.splitlines())
    kept, lost = kept_on_hosts(fleet), []
    for name, task, incarnation, commit, outcome in fleet.sql(
        "SELECT id, task, incarnation, commit_id, outcome FROM attempts"
    ):
        mark = f"work/T{task}/{incarnation}"
        if commit != refs.get(f"refs/radar/attempts/{name}"):
            lost.append((name, "its ref is not its commit"))
        elif outcome == "fenced" and commit != refs.get(f"refs/radar/salvage/{name}"):
            lost.append((name, "it has no salvage ref"))
        elif incarnation in marked:
            saved = commit and git(fleet.store, "show", f"{commit}:{mark}", check=False) == "mark"
            if not (saved or (name in kept and (kept[name] / mark).exists())):
                lost.append((name, "its mark is nowhere"))
    return lost


def _commits_on_main(fleet):
    """Each but the first, with the task and the record that it names."""
    trailers = (
        "%(trailers:key=Radar-" + key + ",valueonly,separator=+)" for key in ("Task", "Record")
    )
    log = git(fleet.repo, "log", "--min-parents=1", f"--format=%H|{'|'.join(trailers)}", "main")
    return [tuple(line.split("|")) for line in log.splitlines()]


def _ungated(fleet, commits):
    """A commit needs its own pass, and one at its train's tip. Main may rest only at such tips."""
    rests = set(git(fleet.repo, "reflog", "--format=%H", "main").split())
    query = "SELECT 'T' || task, {} FROM verifications WHERE result = 'pass' AND purpose = ?"
    own = set(fleet.sql(query.format("CAST(id AS TEXT)"), "candidate"))
    merged = set(fleet.sql(query.format("commit_id"), "post-merge"))
    commands = dict(fleet.sql("SELECT 'T' || id, accept FROM tasks"))
    tips = {commit for _, commit in merged}
    ungated, tip = [], None
    for commit, task, record in commits:
        tip = commit if commit in tips or commit in rests else tip
        answer = commands.get(task, "none").split()[-1]
        right = git(fleet.repo, "show", f"{commit}:{answer}", check=False) == "right"
        if not (right and (task, record) in own and (task, tip) in merged):
            ungated.append((commit, task))
    return ungated


def _damage(fleet):
    found = [row[0] for row in fleet.sql("PRAGMA integrity_check") if row != ("ok",)]
    for repository in (fleet.repo, fleet.store):
        git(repository, "fsck", "--no-dangling")
    return found + git(fleet.repo, "status", "--porcelain").splitlines()
