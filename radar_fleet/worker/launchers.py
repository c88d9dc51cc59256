"""Starting keepers in systemd user scopes, or as Slurm jobs.

`start` does not wait for the keeper, and returns what it queues for, if anything. `is_pending` says
whether it is yet to run, runs, or cannot be asked about. `cancel` drops one that has not started.
"""

import contextlib
import math
import os
import re
import shlex
import time
from pathlib import Path

from radar_fleet.errors import HostError
from radar_fleet.protocol import HostSettings
from radar_fleet.system.commands import TIMED_OUT, run
from radar_fleet.system.files import replace_file
from radar_fleet.worker.layout import Layout, read_record

LOG = "launcher.log"

_QUEUE_LIFE = 10.0  # seconds for which one look at Slurm's queue serves every attempt
_OVER = {"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "RV", "TO"}  # Slurm's final states


def launcher_for(settings: HostSettings) -> "SystemdScope | Slurm | None":
    """None if keepers are plain forks of the worker."""
    if settings["launcher"] == "process":
        return None
    return Slurm(settings) if settings["launcher"] == "slurm" else SystemdScope(settings)


def _name(folder: Path) -> str:
    """The scope's or job's name. It follows from the attempt, so no crash can lose it."""
    record = read_record(folder)
    return f"radar-{folder.name}-{record['incarnation'] if record else ''}"


class SystemdScope:
    """Each attempt has a cgroup of its own, with its limits, outside the login's session."""

    remote = False

    def __init__(self, settings: HostSettings) -> None:
        limits = {"MemoryMax": settings["memory_max"], "CPUQuota": settings["cpu_quota"]}
        # Without delegation, newer systemds end the keeper too when its agent runs out of memory.
        self._properties = {"Delegate": "yes"} | {k: v for k, v in limits.items() if v}

    def start(self, argv: list[str], folder: Path, env: dict[str, str]) -> None:
        options = ["--user", "--scope", "--quiet", "--collect", f"--unit={_name(folder)}.scope"]
        options += [f"--property={name}={value}" for name, value in self._properties.items()]
        code, said = run(["systemd-run", *options, "setsid", "--fork", *argv], env)
        if code:
            raise HostError(f"systemd did not start the attempt: {said}")

    def is_pending(self, folder: Path) -> bool:
        # Once the keeper has taken its launch, its lock tells. The scope may outlive it.
        if not (folder / "launch").exists():
            return False
        code, _ = run(["systemctl", "--user", "is-active", f"{_name(folder)}.scope"])
        return code in (0, TIMED_OUT)

    def cancel(self, folder: Path) -> None:
        """A scope has no queue: its keeper is about to run, and will find the stop."""


class Slurm:
    """The host is a login node, and its `dir` is on a file system that the nodes share."""

    remote = True  # the keeper may run on another machine

    def __init__(self, settings: HostSettings) -> None:
        self._settings = settings
        self._queue = Layout(settings).fleet / "queue"

    def start(self, argv: list[str], folder: Path, env: dict[str, str]) -> str:
        # Of two equal options the later wins, and the last ones are not the user's to change.
        options = [*self._limits(), *self._settings["slurm_options"], "--parsable", "--no-requeue"]
        options += [f"--job-name={_name(folder)}", f"--chdir={folder}", f"--output={LOG}"]
        script = f"#!/bin/sh\ncd / && exec {shlex.join(argv)}\n"
        code, said = run(["sbatch", *options], env, stdin=os.fsencode(script))
        if code:
            raise HostError(f"Slurm did not take the job: {said}")
        job = re.search(r"^\d+", said, re.M)
        return f"waiting in Slurm's queue as job {job[0] if job else _name(folder)}"

    def is_pending(self, folder: Path) -> bool:
        name = _name(folder)
        # Only a yes may come from an earlier look, which knows nothing of jobs submitted since.
        with contextlib.suppress(FileNotFoundError):
            fresh = abs(time.time() - self._queue.stat().st_mtime) < _QUEUE_LIFE
            if fresh and name in self._queue.read_text().split():
                return True
        options = ("--all", "--noheader", "--states=all", "--format=%t %j")
        code, said = run(["squeue", f"--user={os.getuid()}", *options], self._plain_env())
        if code:
            return True
        jobs = re.findall(r"^(\w+) (radar-\S+)$", said, re.M)
        names = [job for state, job in jobs if state not in _OVER]
        with contextlib.suppress(OSError):
            replace_file(self._queue, "\n".join(names).encode())
        return name in names

    def cancel(self, folder: Path) -> None:
        chosen = (f"--user={os.getuid()}", f"--name={_name(folder)}", "--state=PENDING")
        run(["scancel", *chosen], self._plain_env())
        self._queue.unlink(missing_ok=True)

    def _limits(self) -> list[str]:
        memory, quota = self._settings["memory_max"], self._settings["cpu_quota"]
        limits = [f"--mem={memory}"] if memory else []
        if quota:
            if not re.fullmatch(r"\d+(\.\d+)?%", quota):
                raise HostError(f"cpu_quota is {quota!r}.", 'Give a percentage, such as "200%".')
            limits.append(f"--cpus-per-task={math.ceil(float(quota.rstrip('%')) / 100)}")
        return limits

    @staticmethod
    def _plain_env() -> dict[str, str]:
        """Without the user's defaults, which could filter our jobs out."""
        return {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
