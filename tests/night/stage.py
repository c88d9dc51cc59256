"""Agents that wait for a cue, and short ways to read what became of them."""

import contextlib
import fcntl
import os
import sys
import termios

import psutil

from tests.support.repos import git


def on_local(fleet, slots=8, **settings):
    """The obedient agent on this machine, unconfined so that it can see its cues."""
    local = {"slots": slots, "min_memory_mb": 0, "min_disk_mb": 16, "dir": fleet.root / "host"}
    fleet.configure(sandbox="off", hosts={"local": local}, **settings)
    fleet.obedient()


def on_hosts(fleet, *hosts, **settings):
    fleet.configure(hosts={host.name: host.settings() for host in hosts}, **settings)
    fleet.obedient()


def task(fleet, script, accept="test -f done", *flags):
    return fleet.new(f"Work\ndo: {script}", accept, *flags)


class Cue:
    """As bash, it notes that an agent has got there, and waits for `give`."""

    def __init__(self, fleet, name="cue", folder=None):
        self.fleet = fleet
        self._arrivals = (folder or fleet.root) / f"{name}.arrivals"
        self._given = (folder or fleet.root) / f"{name}.given"
        self._arrivals.touch()

    def __str__(self):
        return f"echo $$ >> {self._arrivals}; until [ -e {self._given} ]; do sleep 0.2; done"

    @property
    def pids(self):
        return list(map(int, self._arrivals.read_text().split()))

    def reached(self, times=1):
        self.fleet.wait(lambda: len(self.pids) >= times)

    def agent(self, index=-1):
        """Its process, for an agent on this machine."""
        return psutil.Process(self.pids[index])

    def give(self):
        self._given.touch()


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def history(fleet, name="T1"):
    """Each attempt's fault or else its outcome, with a "!" if it was charged."""
    query = "SELECT ifnull(fault, outcome) || iif(charged, '!', '') FROM attempts WHERE task = ?"
    return [row[0] for row in fleet.sql(f"{query} ORDER BY fence", name[1:])]


def column(fleet, name, attempt="T1.1"):
    rows = fleet.sql(f"SELECT {name} FROM attempts WHERE id = ?", attempt)
    return rows[0][0] if rows else None


def saved(fleet, attempt, path, kind="attempts"):
    return git(fleet.store, "show", f"refs/radar/{kind}/{attempt}:{path}")


def on_main(fleet, path):
    return git(fleet.repo, "show", f"main:{path}")


def heartbeats(fleet, count, attempt="T1.1"):
    """Wait for this many more events of a silent attempt."""
    before = column(fleet, "cursor", attempt)
    fleet.wait(lambda: column(fleet, "cursor", attempt) >= before + count)


def ticks(fleet, count):
    """Wait for this many ticks of the run, of which a short lease has ten."""
    seen = set()
    fleet.wait(lambda: seen.update(fleet.sql("SELECT tick_at FROM fleet")) or len(seen) > count)


def dispatch(fleet, *names):
    for name in names:
        fleet.radar("dispatch", name)


def unread(process):
    """How many bytes wait in the pipe that is its standard input."""
    pipe = os.open(f"/proc/{process.pid}/fd/0", os.O_RDONLY | os.O_NONBLOCK)
    try:
        return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    finally:
        os.close(pipe)
