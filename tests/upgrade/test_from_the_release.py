"""What the release stored, with tasks in every state and agents at work, opens whole and finishes.

The steps in between are those of "Upgrading" in docs/changelog.md.
"""

import shlex
import shutil

import pytest

from tests.night.stage import Cue
from tests.support.repos import commit, git, make_repo, write

pytestmark = pytest.mark.full

# The agent has a login in the user's home, as the changelog supposes of a `command` agent.
AGENT = """test -s ~/.doer/login && eval "$(sed -n 's/^do: //p' | head -n 1)" """
LIST = """\
[[task]]
id = "first"
goal = "do: touch first"
accept = "test -f first"

[[task]]
id = "second"
goal = "do: [ -e second ] && echo 1 > second || { touch second; radar ask 'Größe?'; }"
accept = "test -s second"
"""
# Each task, by its story: its state under the release, and the kind of its hold afterwards.
EXPECTED = {
    "landed": ("done", None),
    "listed and landed": ("done", None),
    "listed and asks": ("blocked", "question"),
    "attempts used": ("blocked", "attempts_used"),
    "waiting": ("open", None),
    "changed tests": ("blocked", "recorded"),
    "screened": ("blocked", "recorded"),
    "review": ("verified", "review"),
    "cancelled": ("cancelled", None),
    "needed but cancelled": ("cancelled", None),
    "stranded": ("open", None),
    "overridden": ("done", None),
    "parked": ("parked", "stopped"),
    "breaks landed work": ("blocked", "breaks_landed_work"),
    "unpublished": ("done", None),
    "at work here": ("working", None),
    "at work on a host": ("working", None),
    "parked with work": ("parked", "stopped"),
    "claimed": ("claimed", None),
    "verified": ("verified", None),
    "closed": ("done", None),
    "could not be checked": ("blocked", "recorded"),
    "open": ("open", None),
}


class User:
    def __init__(self, fleet, host):
        self.fleet, self.host, self.ids = fleet, host, {}
        self.manual = make_repo(fleet.root / "manual")
        for home in (fleet.root / "user", host.home):
            write(home, {".doer/login": "secret\n"})
        self.cue = Cue(fleet, folder=fleet.root / "user/.doer")
        local = {"slots": 8, "min_memory_mb": 0, "min_disk_mb": 16}
        fleet.configure(
            hosts={"local": local}, projects={"manual": {"path": self.manual, "deliver": "review"}}
        )
        fleet.project()
        fleet.agent("doer", AGENT, keep=None)
        files = {"tests/price.sh": "grep -qx 5 price\n", "price": "5\n", ".gitignore": ".env\n"}
        commit(fleet.repo, {**files, "list.toml": LIST})

    def new(self, story, script=None, accept=None, *flags):
        """By default, the work is to make the file that is named after the story."""
        file = story.replace(" ", "-")
        goal = f"{story}\ndo: {script or ':'}" + ("" if accept else f"; touch {file}")
        self.ids[story] = self.fleet.new(goal, accept or f"test -f {file}", *flags)
        return self.ids[story]

    def run_into_every_hold(self):
        fleet, new = self.fleet, self.new
        new("landed", "radar note 'Zoë rounds up'; echo up > rounding", "grep -qx up rounding")
        fleet.radar("task", "import", "list.toml")
        self.ids |= {"listed and landed": "T2", "listed and asks": "T3"}
        used = new("attempts used", "echo again >> tries", "sed -n 7p tries | grep again")
        write(fleet.repo, {"pinned.sh": "test -f waited\n"})
        new("waiting", "touch waited", "sh pinned.sh", "--with", "pinned.sh", "--after", used)
        (fleet.repo / "pinned.sh").unlink()
        new("changed tests", "echo 6 > price; sed -i s/5/6/ tests/price.sh", "sh tests/price.sh")
        new("screened", "ln -s /usr/share outside")
        new("review", None, None, "--project", "manual")
        fleet.radar("task", "cancel", new("cancelled"), "--reason", "Not wanted")
        new("stranded", None, None, "--after", needed := new("needed but cancelled"))
        fleet.radar("task", "cancel", needed)
        fleet.radar("task", "done", new("overridden"), "--override", "--reason", "Done elsewhere")
        fleet.radar("stop", new("parked"))
        fleet.radar("memory", "add", "Prices are in cents")
        fleet.run(code=3)
        new("breaks landed work", "echo down > rounding", "grep -qx down rounding")
        new("unpublished")
        write(fleet.repo, {"unpublished": "in the way"})
        fleet.run(code=3)

    def leave_work_under_way(self):
        fleet, new = self.fleet, self.new
        fleet.configure(hosts={self.host.name: self.host.settings()})
        for story, host in (("at work here", "local"), ("at work on a host", self.host.name)):
            fleet.radar("dispatch", new(story, f"radar note '{story}'; {self.cue}"), "--host", host)
        parked = new("parked with work", f"[ -e draft ] || {{ touch draft; {self.cue}; }}")
        fleet.radar("dispatch", parked, "--host", "local")
        self.cue.reached(3)
        fleet.radar("stop", parked)
        stories = ("claimed", "verified", "closed", "could not be checked")
        _, verified, closed, unchecked = ids = [new(story) for story in stories]
        for task in ids:
            fleet.radar("dispatch", task, "--host", "local")
        fleet.wait(lambda: fleet.radar("collect") and {*map(fleet.state, ids)} == {"claimed"})
        fleet.radar("verify", verified)
        fleet.radar("verify", closed)
        fleet.radar("task", "done", closed, "--evidence", "Read it")
        fleet.project(copy=[".env"])
        fleet.wait(
            lambda: fleet.radar("verify", unchecked, code=1) and fleet.state(unchecked) == "blocked"
        )
        write(fleet.repo, {".env": "A=1\n"})
        new("open")

    def everything_shown(self):
        fleet = self.fleet
        with_work = ("landed", "attempts used", "review", "parked with work", "unpublished")
        return {
            "tasks": {story: fleet.show(task) for story, task in self.ids.items()},
            "diffs": [fleet.radar("task", "diff", self.ids[story]).stdout for story in with_work],
            "notes": fleet.json("memory", "list"),
            "needs": {need["task"] for need in fleet.json("report")["needs_you"]},
        }

    def follow_the_report(self):
        """Returns the commands that were pasted."""
        pasted = []
        while needs := self.fleet.json("run", code=None)["needs_you"]:
            for need in needs:
                assert need["fix"] not in pasted, need
                pasted.append(need["fix"])
                self.fleet.radar(*shlex.split(need["fix"])[1:])
        return pasted


def lost(old, new, place=""):
    """What `old` holds and `new` does not. A command to paste may have gained a token."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [x for key in old for x in lost(old[key], new.get(key, KeyError), f"{place}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost(dict(enumerate(old)), dict(enumerate(new)), place)
    if place.endswith("/fix") and isinstance(new, str):
        new = new.partition(" --seen ")[0]
    return [] if old == new else [(place, old, new)]


def radar_refs(repo):
    return set(git(repo, "for-each-ref", "refs/radar/attempts").splitlines())


def test_every_task_opens_whole_and_finishes(fleet, sshd, upgrade):
    user = User(fleet, sshd.start())
    user.run_into_every_hold()
    user.leave_work_under_way()
    before = user.everything_shown()
    states = {story: task["state"] for story, task in before["tasks"].items()}
    assert states == {story: state for story, (state, _) in EXPECTED.items()}
    snapshots = radar_refs(fleet.repo)

    upgrade()
    after = user.everything_shown()
    assert lost(before, after) == []
    holds = {story: task["hold"] and task["hold"]["kind"] for story, task in after["tasks"].items()}
    assert holds == {story: hold for story, (_, hold) in EXPECTED.items()}
    assert snapshots and radar_refs(fleet.store) == snapshots
    assert not radar_refs(fleet.repo) and not radar_refs(user.manual)
    imported = fleet.json("task", "import", "list.toml")["items"]
    assert [item["action"] for item in imported] == ["unchanged"] * 2

    fleet.configure(agents={"doer": {"keep": ["~/.doer"]}})
    fleet.radar("doctor")
    (fleet.repo / "unpublished").unlink()
    user.cue.give()
    assert len(user.follow_the_report()) == 10

    ended = {story: fleet.show(task) for story, task in user.ids.items()}
    assert {story for story in ended if not ended[story]["landed"]} == {"cancelled", "overridden"}
    on_main = [
        task
        for repo in (fleet.repo, user.manual)
        for task in git(repo, "log", "--format=%(trailers:key=Radar-Task,valueonly)").split()
    ]
    assert sorted(on_main) == sorted(task["id"] for task in ended.values() if task["landed"])
    assert {"draft", "pinned.sh", "unpublished"} < set(git(fleet.repo, "ls-files").split())
    assert len(user.cue.pids) == 3
    notes = fleet.radar("memory", "list").stdout
    for story in ("at work here", "at work on a host"):
        assert [attempt["outcome"] for attempt in ended[story]["history"]] == ["passed"]
        assert story in notes
    assert fleet.events("error") == []


def test_the_release_refuses_the_migrated_registry_and_opens_its_backup(fleet, release, upgrade):
    fleet.obedient(keep=None)
    fleet.new("do: touch a", "test -f a")
    before = fleet.json("task", "list")
    upgrade()
    fleet.radar("status")
    fleet.command = release
    assert "newer" in fleet.radar("status", code=1).stderr
    (backup,) = (fleet.home / "backups").iterdir()
    for file in fleet.home.glob("registry.db*"):
        file.unlink()
    shutil.copy(backup, fleet.home / "registry.db")
    assert fleet.json("task", "list") == before
