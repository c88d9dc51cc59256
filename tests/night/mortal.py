"""`mortal.py TRACE BOUNDARY ARGUMENTS` is `radar ARGUMENTS`, killed when it gets to BOUNDARY.

A boundary is either side of a commit that changed the registry, or the moment after an outside
effect: a git command that writes, a check, or a call to a host. Each one passed is noted in TRACE.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter

import aiosqlite

from radar_fleet.cli import main
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.hosts.channel import Channel
from radar_fleet.registry.database import Transaction

GIT_WRITES = {"update-ref", "unpack-objects", "index-pack", "merge", "commit-tree"}
HOST_WRITES = {"launch", "stop", "acknowledge"}


class Boundaries:
    def __init__(self, trace, fatal):
        self.trace, self.fatal = trace, fatal
        self.passed = Counter()
        self.turn = threading.Lock()

    def cross(self, name):
        with self.turn, open(self.trace, "a", buffering=1) as trace:
            self.passed[name] += 1
            name = f"{name} #{self.passed[name]}"
            trace.write(f"{name}\n")
            if name == self.fatal:
                os.kill(os.getpid(), signal.SIGKILL)


def wrap(owner, name):
    """The decorated function replaces the method, and is given it as its first argument."""

    def replace(function):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **named: function(original, *args, **named))

    return replace


def watch_registry(cross):
    current = {}

    @wrap(Transaction, "__init__")
    def begin(original, tx, connection):
        original(tx, connection)
        tx.tables = []
        current[connection] = tx, connection.total_changes

    @wrap(Transaction, "all")
    def query(original, tx, sql, *values):
        tx.tables += re.findall(r"^INSERT INTO (\w+)", sql.strip())
        return original(tx, sql, *values)

    @wrap(aiosqlite.Connection, "commit")
    async def commit(original, connection):
        tx, before = current.pop(connection._conn, (None, connection.total_changes))
        if connection.total_changes == before:
            return await original(connection)
        # How a keeper's routine events are batched varies, so they do not name a commit.
        kinds = [event[1] for event in tx.events if event[1] != "started"]
        name = f"the commit of {'+'.join(kinds or tx.tables[:1]) or 'rows'}"
        cross(f"before {name}")
        await original(connection)
        return cross(f"after {name}")


def watch_effects(cross):
    calls = {}

    @wrap(subprocess.Popen, "communicate")
    def communicate(original, process, *args, **named):
        result = original(process, *args, **named)
        words = list(map(str, process.args))
        if words[0].endswith("/git") and (verbs := GIT_WRITES.intersection(words)):
            refs = [word for word in words if word.startswith("refs/")]
            cross(" ".join(["after git", *verbs, *refs]))
        return result

    @wrap(Checker, "run")
    async def check(original, *args, **named):
        result = await original(*args, **named)
        cross("after a check")
        return result

    @wrap(Channel, "send")
    def send(original, channel, call, *args, **named):
        reply = original(channel, call, *args, **named)
        if call in HOST_WRITES:
            calls[reply] = call
            cross(f"after sending {call}")
        return reply

    @wrap(Channel, "wait")
    async def wait(original, channel, reply, *args):
        result = await original(channel, reply, *args)
        if reply in calls:
            cross(f"after the answer to {calls.pop(reply)}")
        return result


if __name__ == "__main__":
    boundaries = Boundaries(sys.argv.pop(1), sys.argv.pop(1))
    watch_registry(boundaries.cross)
    watch_effects(boundaries.cross)
    main()
