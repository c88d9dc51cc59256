"""A real systemd user manager, in a cgroup and a mount namespace of its own."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tenacity import retry, stop_after_delay, wait_fixed

# The manager wants to see a machine that was booted with systemd, and a cgroup tree to itself.
_START = """
mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system
mount -t tmpfs tmpfs /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup
exec /lib/systemd/systemd --user --log-target=console
"""


class Manager:
    def __init__(self, runtime, home):
        self.env = {"XDG_RUNTIME_DIR": runtime}
        self.home = {"HOME": str(home)}

    def __call__(self, *args):
        argv = ["systemctl", "--user", *args]
        done = subprocess.run(argv, env=self.env | self.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def show(self, unit, name):
        return self("show", unit, f"--property={name}", "--value")


@retry(stop=stop_after_delay(60), wait=wait_fixed(0.05), reraise=True)
def _eventually(action, *args):
    action(*args)


@contextmanager
def user_manager(home):
    assert os.geteuid() == 0, "Making a cgroup needs root."
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    tree = next(Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
    with TemporaryDirectory(prefix="radar-test-") as runtime:
        cgroup = tree / Path(runtime).name
        cgroup.mkdir()
        manager = Manager(runtime, home)
        enter = 'echo $$ >"$0/cgroup.procs" && exec unshare --mount --cgroup sh -ec "$1"'
        env = {**manager.env, **manager.home, "PATH": os.defpath}
        with open(home / "systemd.log", "w") as log:
            argv = ["sh", "-c", enter, cgroup, _START]
            process = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
        try:
            _eventually(manager, "is-active", "default.target")
            yield manager
        finally:
            (cgroup / "cgroup.kill").write_text("1")
            process.wait()
            for folder, _, _ in os.walk(cgroup, topdown=False):
                _eventually(os.rmdir, folder)
