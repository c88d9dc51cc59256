"""A night of faults and outages drawn from a seed. `python -m tests.night.storm` runs one."""

import argparse
import contextlib
import itertools
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import tomlkit

from tests.night.audit import AGENT, FILES, accept, audit, kept_on_hosts
from tests.night.network import Network, cover, send
from tests.support.namespace import isolate
from tests.support.repos import write

LEASE = 5
STANDSTILL = 240  # seconds without a new start or a landing, after which the night has failed

ROLES = ("coordinator", "worker", "keeper", "agent")
KINDS = (
    *(f"{how} {role}" for how in ("kill", "freeze") for role in ROLES),
    *("partition", "reset links", "reboot", "fill host", "fill laptop"),
)
OUTAGES = ("index away", "repository away", "sandbox away", "config away")
# A run that is under way outlasts these outages. A new one says this and ends, as the user is
# usually there to read it, and the service starts it again.
REFUSALS = {"sandbox away": "cannot start a sandbox", "config away": "is not valid TOML"}
NO_SANDBOX = """#!/bin/sh
echo 'bwrap: Creating new namespace failed: No space left on device' >&2
exit 1
"""


class Storm:
    """The seed fixes the tasks and the order, place and length of faults; timing does the rest."""

    def __init__(self, network, seed, tasks, hosts, longest):
        self.random = random.Random(seed)
        self.tasks, self.longest = tasks, longest
        self.hosts = [network.host(f"build{n + 1}", 48 + tasks // 4) for n in range(hosts)]
        self.fleet = network.laptop(disk_mb=96 + tasks // 2, files=FILES)
        self.index = network.index
        self.index.start()
        write(network.root, {"no-sandbox": NO_SANDBOX})
        self._no_sandbox = network.root / "no-sandbox"
        self.ledger = network.root / "ledger"
        self.ledger.touch()
        self.dealt = Counter()
        self.exits = []  # of coordinators that nothing had killed
        self.refused_starts = 0
        self._cures = {}  # by what is ill: when, and how
        self._run = self._runs_before = None
        self._progress, self._moved = None, time.monotonic()
        self._open_tasks()

    def _open_tasks(self):
        fleet = self.fleet
        hosts = {host.name: host.settings(slots=3) for host in self.hosts}
        hosts[self.hosts[-1].name]["transport"] = "openssh"
        fleet.configure(lease=f"{LEASE}s", hosts=hosts)
        fleet.project(recheck=1, setup="./install", env={"INDEX": self.index.url})
        fleet.agent("doer", AGENT, env={"LEDGER": str(self.ledger)})
        tasks = []
        for number in range(1, self.tasks + 1):
            goal = f"Question {number} takes {self.random.uniform(1, 5):.1f} s"
            tasks.append({"id": f"q{number}", "goal": goal, "accept": accept(number)})
            if number % 7 == 0:
                tasks[-1] |= {"after": [f"q{self.random.randrange(1, number)}"], "priority": 1}
        listed = fleet.root / "tasks.toml"
        listed.write_text(tomlkit.dumps({"parallel": True, "task": tasks}))
        fleet.radar("task", "import", listed)

    def _deck(self, kinds, count):
        """Each kind equally often, with the share of the tasks that begin before it is dealt."""
        rounds = (self.random.sample(kinds, len(kinds)) for _ in itertools.count())
        cards = itertools.islice(itertools.chain.from_iterable(rounds), count)
        return [(0.8 * place / count, kind) for place, kind in enumerate(cards)]

    def rage(self, faults, outages):
        """Deal both, spread over the work, then wait for the rest. Returns the audit."""
        with contextlib.suppress(TimeoutError):
            for due, kind in sorted(self._deck(KINDS, faults) + self._deck(OUTAGES, outages)):
                dice = random.Random(self.random.random())
                self._until(lambda due=due: self._begun() > due * self.tasks)
                later = time.monotonic() + dice.uniform(0, 0.5)
                self._until(lambda later=later: time.monotonic() > later)
                self._until(lambda k=kind, d=dice: self._is_over() or self._deal(k, d))
            self._until(lambda: not self._cures and self._is_over())
        for _, cure in self._cures.values():
            cure()
        # As a crash would, so that the last run has only what is on disk to go by.
        self._run.kill()
        self._run.wait()
        self.fleet.run("--until", "60s", code=None)
        with contextlib.suppress(AssertionError):  # workers leave when they see their links end
            self.fleet.wait(lambda: not any(host.processes("worker") for host in self.hosts), 30)
        found = audit(self.fleet, self.hosts, self.ledger)
        return found | {"coordinators that gave up": self.exits}

    def figures(self):
        def count(where):
            return self.fleet.sql(f"SELECT count(*) FROM {where}")[0][0]

        return {
            "tasks landed": count("tasks WHERE landed NOTNULL"),
            "faults": sum(self.dealt[kind] for kind in KINDS),
            "outages": sum(self.dealt[kind] for kind in OUTAGES),
            "by kind": dict(sorted(self.dealt.items())),
            "attempts": count("attempts"),
            "attempts ended by a fault": count("attempts WHERE outcome = 'fault'"),
            "attempts fenced off": count("attempts WHERE outcome = 'fenced'"),
            "attempts charged": count("attempts WHERE charged"),
            "steps that waited out an outage": count("events WHERE kind = 'outage_ended'"),
            "attempts whose setup failed": count("attempts WHERE fault = 'setup'"),
            "starts refused during an outage": self.refused_starts,
            "leases run out": count("events WHERE kind = 'lapsed'"),
            "trees kept on hosts": len(kept_on_hosts(self.fleet)),
        }

    def _ask(self, query):
        with contextlib.suppress(sqlite3.OperationalError):  # the laptop's disk may be full
            return self.fleet.sql(query)[0][0]
        return None

    def _begun(self):
        return self._ask("SELECT count(DISTINCT task) FROM attempts WHERE started_at") or 0

    def _is_over(self):
        return self._ask(
            "SELECT NOT EXISTS (SELECT 1 FROM attempts WHERE state <> 'ended')"
            " AND NOT EXISTS (SELECT 1 FROM tasks WHERE landed ISNULL)"
        )

    def _until(self, condition):
        while True:
            now = time.monotonic()
            for ill, (when, cure) in list(self._cures.items()):
                if when <= now:
                    del self._cures[ill]
                    cure()
            self._keep_running()
            if condition():
                return
            progress = self.ledger.stat().st_size, self._ask("SELECT count(landed) FROM tasks")
            if progress != self._progress:
                self._progress, self._moved = progress, now
            if now - self._moved > STANDSTILL:
                raise TimeoutError
            time.sleep(0.2)

    def _keep_running(self):
        """As a service manager would. A run may refuse to start, but never end by itself."""
        if self._run:
            self._run.outages.update(kind for kind in OUTAGES if kind in self._cures)
        if self._run and self._run.poll() is None:
            return
        if self._run and self._run.returncode != -signal.SIGKILL and not self._run.is_excused:
            said = self._run.log.read_text()
            expected = any(REFUSALS[kind] in said for kind in self._run.outages & set(REFUSALS))
            if expected and self._runs() == self._runs_before:
                self.refused_starts += 1
                self._cure("coordinator", 1, lambda: None)
            else:
                self.exits.append((self._run.returncode, said[-2000:]))
        if self._run:
            self._run.is_excused = True
        if not {"coordinator", self.fleet.disk} & set(self._cures):
            self._runs_before = self._runs()
            self._run = self.fleet.start("run", "--watch", cwd=self.fleet.root)
            self._run.is_excused = False
            self._run.outages = {kind for kind in OUTAGES if kind in self._cures}

    def _runs(self):
        return self._ask("SELECT count(*) FROM events WHERE kind = 'run_started'")

    def _deal(self, kind, dice):
        """False if there is nothing to do it to just now."""
        host = dice.choice(self.hosts)
        seconds = min(dice.expovariate(1 / LEASE) + 0.5, self.longest)
        if dice.random() < 0.03:
            seconds = self.longest
        how, _, role = kind.partition(" ")
        if role == "coordinator":
            hit = self._hit_coordinator(how, seconds)
        elif role in ROLES:
            hit = self._hit_process(how, host.processes(role), dice, seconds)
        elif kind in OUTAGES:
            hit = kind not in self._cures and self._cure(kind, seconds, self._take_away(how, dice))
        else:
            hit = self._hit_machine(kind, host, dice, seconds)
        if hit:
            self.dealt[kind] += 1
        return hit

    def _hit_coordinator(self, how, seconds):
        if "coordinator" in self._cures or self._run.poll() is not None:
            return False
        if how == "kill":
            self._run.kill()
            return self._cure("coordinator", seconds / 4, lambda: None)
        process = psutil.Process(self._run.pid)
        send(process, signal.SIGSTOP)
        return self._cure("coordinator", seconds, lambda: send(process, signal.SIGCONT))

    def _hit_process(self, how, processes, dice, seconds):
        if not (processes := [each for each in processes if each not in self._cures]):
            return False
        process = dice.choice(processes)
        if how == "kill":
            return send(process, signal.SIGKILL)
        return send(process, signal.SIGSTOP) and self._cure(
            process, seconds, lambda: send(process, signal.SIGCONT)
        )

    def _hit_machine(self, kind, host, dice, seconds):
        if kind.startswith("fill"):
            disk = host.disk if kind == "fill host" else self.fleet.disk
            runs = self._runs()
            if disk in self._cures or (disk is self.fleet.disk and runs == self._runs_before):
                return False  # a run that is still starting refuses a full disk
            disk.fill(leaving=dice.choice((0, 0, 64 << 10)))
            return self._cure(disk, seconds, disk.clear)
        if host in self._cures:
            return False
        if kind == "reboot":
            host.power_off()
            return self._cure(host, seconds, host.power_on)
        host.cut(reset=kind == "reset links")
        return self._cure(host, 2 * seconds if kind == "partition" else seconds, host.heal)

    def _take_away(self, what, dice):
        """Returns how to bring it back."""
        if what == "index":
            self.index.stop()
            return self.index.start
        if what == "sandbox":
            return cover(shutil.which("bwrap", path=self.fleet.env["PATH"]), self._no_sandbox)
        path = self.fleet.repo if what == "repository" else self.fleet.home / "config.toml"
        away = path.rename(path.with_suffix(".away"))
        if what == "config" and dice.random() < 0.6:  # a save that wrote nothing, or only a part
            text = away.read_text()
            with contextlib.suppress(OSError):  # the laptop's disk may be full
                path.write_text(text[: dice.choice((0, text.index(" = ", len(text) // 3)))])
        return lambda: away.replace(path)

    def _cure(self, ill, seconds, cure):
        self._cures[ill] = time.monotonic() + seconds, cure
        return True


def main():
    parser = argparse.ArgumentParser(description="Run a night of faults, as root, and audit it.")
    sizes = {"seed": 1, "tasks": 500, "hosts": 5, "faults": 325, "outages": 60}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--longest", type=float, default=30, help="seconds that each may last")
    parser.add_argument("--keep", type=Path, help="copy the machines' disks to this new folder")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    isolate()
    began = time.monotonic()
    root = Path(tempfile.mkdtemp(prefix="storm-"))
    network = Network(root)
    try:
        storm = Storm(network, options.seed, options.tasks, options.hosts, options.longest)
        found = storm.rage(options.faults, options.outages)
        for name, value in {**storm.figures(), "seconds": round(time.monotonic() - began)}.items():
            print(f"{name}: {value}")
        for name, cases in found.items():
            print(f"{name}: {len(cases)}", *cases[:10], sep="\n    ")
    finally:
        network.close()
        if options.keep:
            subprocess.run(["cp", "-a", root, options.keep], check=True)
        for machine in filter(None, (network.fleet, *network.hosts)):
            machine.disk.remove()
        shutil.rmtree(root)
    return any(found.values())


if __name__ == "__main__":
    sys.exit(main())
