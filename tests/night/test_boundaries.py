"""The coordinator is killed at each boundary in turn, and every night ends the same."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import git

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

MORTAL = Path(__file__).with_name("mortal.py")

# Wrong at first, so that the night has a charge and a retry as well as a landing.
LEARNER = 'echo "$RADAR_ATTEMPT" >> tries; echo "try $RADAR_ATTEMPT"; echo >> "$LAUNCHES"'
SLEEPER = 'echo half > draft; echo >> "$LAUNCHES"; exec sleep 600'


class Nights:
    """The same night again and again, from a copy of the evening."""

    def __init__(self, fleet, script):
        self.fleet = fleet
        self.launches, self.trace = fleet.root / "launches", fleet.root / "trace"
        self.host = fleet.root / "host"
        self.folders = (fleet.home, fleet.repo, self.host)
        local = {"dir": self.host, "min_memory_mb": 0, "min_disk_mb": 16}
        fleet.configure(sandbox="off", hosts={"local": local})
        fleet.agent("doer", script, env={"LAUNCHES": str(self.launches)})
        fleet.new("Try twice", "grep -q 2 tries")
        fleet.radar("gc")
        (fleet.root / "evening").mkdir()
        subprocess.run(["cp", "-a", *self.folders, fleet.root / "evening"], check=True)

    def start_over(self):
        root = self.fleet.root
        self.fleet.wait(lambda: not self.fleet.processes())
        subprocess.run(["rm", "-rf", *self.folders, self.trace], check=True)
        subprocess.run(["cp", "-a", f"{root}/evening/.", root], check=True)
        self.launches.write_text("")

    def dies_at(self, boundary, *args):
        argv = [sys.executable, MORTAL, self.trace, boundary, *args]
        with (self.fleet.root / "said").open("w+") as said:
            streams = {"stdin": subprocess.DEVNULL, "stdout": said, "stderr": said}
            code = subprocess.run(
                argv, cwd=self.fleet.repo, env=self.fleet.env, **streams
            ).returncode
            said.seek(0)
            assert code in (0, -signal.SIGKILL), said.read()
        return code != 0

    def morning(self):
        fleet = self.fleet
        fleet.wait(lambda: not fleet.processes())
        listing = ("for-each-ref", "--format=%(refname) %(tree)")
        refs = f"{git(fleet.repo, *listing)}\n{git(fleet.store, *listing)}"
        return {
            "tasks": fleet.sql("SELECT state, charges, fence, landed NOTNULL, reason FROM tasks"),
            "attempts": fleet.sql("SELECT id, state, outcome, fault, charged FROM attempts"),
            "claims": fleet.sql("SELECT attempt, text FROM claims"),
            "steps": fleet.sql("SELECT attempt, text FROM steps"),
            "landings": fleet.sql("SELECT state FROM landings WHERE state <> 'void'"),
            "pauses": fleet.sql("SELECT * FROM pauses"),
            "errors": fleet.events("error"),
            "launches": len(self.launches.read_text()),
            "refs": refs.splitlines(),
            "main": git(fleet.repo, "log", "--format=%s %T", "main"),
            "checkout": git(fleet.repo, "status", "--porcelain"),
            "held": [path.name for path in self.host.glob("fleets/*/live/*")],
        }

    def each_boundary(self, night):
        """`night(boundary)` says whether it got there. Returns the undisturbed morning."""
        self.start_over()
        night("none")
        calm, boundaries, missed = self.morning(), self.trace.read_text().splitlines(), []
        for boundary in boundaries:
            self.start_over()
            if not night(boundary):
                missed.append(boundary)
            assert self.morning() == calm, boundary
        print(f"{len(boundaries)} boundaries:", *boundaries, f"missed: {missed}", sep="\n")
        # Only the number of commits of routine rows, such as ticks, varies from night to night.
        assert [boundary for boundary in missed if "of rows" not in boundary] == []
        return calm, boundaries


def test_a_run_killed_at_any_boundary_ends_as_an_undisturbed_one(fleet):
    nights = Nights(fleet, LEARNER)

    def night(boundary):
        if died := nights.dies_at(boundary, "run"):
            fleet.run()
        return died

    calm, boundaries = nights.each_boundary(night)
    assert calm["tasks"] == [("done", 1, 2, 1, None)]
    assert (calm["launches"], calm["held"], calm["errors"]) == (2, [], [])
    assert {"after sending launch #2", "after git merge #1"} <= set(boundaries)


def test_a_cancel_killed_at_any_boundary_still_salvages_the_work(fleet):
    nights = Nights(fleet, SLEEPER)

    def night(boundary):
        fleet.radar("dispatch", "T1")
        fleet.wait(nights.launches.read_text)
        if died := nights.dies_at(boundary, "task", "cancel", "T1"):
            if fleet.state("T1") != "cancelled":
                fleet.radar("task", "cancel", "T1")
            fleet.run()
        return died

    calm, boundaries = nights.each_boundary(night)
    assert calm["attempts"] == [("T1.1", "ended", "fenced", None, 0)]
    assert git(fleet.store, "show", "refs/radar/salvage/T1.1:draft") == "half"
    assert "after sending stop #1" in boundaries
