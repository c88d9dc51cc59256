"""Machines that can fail: each host has its own network, processes, boot id and small disk.

    @pytest.mark.full
    @pytest.mark.isolated
    def test_something(network):
        host = network.host("build1")
        fleet = network.laptop()
        fleet.configure(hosts={"build1": host.settings(slots=2)})

It needs root, and a process that `isolated` has given a network namespace. Links, rules and mounts
are made in that process's namespaces, so they end with it. Hosts reach the laptop at LAPTOP.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import psutil

import radar_fleet
from tests.support.fleet import Fleet
from tests.support.index import Index
from tests.support.namespace import is_isolated
from tests.support.sshd import Pool

SUBNET = "192.0.2"  # reserved for documentation
LAPTOP = f"{SUBNET}.1"

_CLONE_NEWNS = 0x20000
_BOOT = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'


def _run(*argv, stdin=""):
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    done = subprocess.run(argv, input=stdin, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{argv}: {done.stderr}"


def send(process, number):
    """Whether the process was still there to get the signal."""
    with contextlib.suppress(psutil.Error):
        process.send_signal(number)
        return True
    return False


def cover(program, stand_in):
    """Put `stand_in` in a program's place, in this process's mount namespace and its hosts'."""
    _run("mount", "--bind", stand_in, program)
    return lambda: _run("umount", "--lazy", program)


class Disk:
    def __init__(self, path, megabytes):
        self.path = path
        self._filler = path / "filler"
        path.mkdir(parents=True, exist_ok=True)
        _run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "none", path)

    def fill(self, leaving=0):
        with self._filler.open("ab", buffering=0) as file:
            while (free := shutil.disk_usage(self.path).free - leaving) > 0:
                with contextlib.suppress(OSError):  # somebody else took some meanwhile
                    os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), min(free, 4 << 20))

    def clear(self):
        self._filler.unlink(missing_ok=True)

    def remove(self):
        _run("umount", "--lazy", self.path)


class Machine:
    """A host. Its sshd is process 1 there, so all that runs on it descends from that."""

    def __init__(self, pool, name, number, disk_mb, **options):
        self.name, self.address = name, f"{SUBNET}.{number}"
        self._inside = ("ip", "netns", "exec", name)
        _run("ip", "netns", "add", name)
        wire = f"wire{number}"
        _run("ip", "link", "add", wire, "type", "veth", "peer", "name", "eth0", "netns", name)
        _run("ip", "link", "set", wire, "master", "switch", "up")
        setup = f"address add {self.address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        _run("ip", "-n", name, "-batch", "-", stdin=setup)
        self.disk = Disk(pool.root / f"{name}.disk", disk_mb)
        self.dir = self.disk.path / "worker"
        self._boot_id = pool.root / f"{name}.boot"
        self._boot_id.write_text(f"{uuid.uuid4()}\n")
        prefix = (
            *("setpriv", "--pdeathsig", "KILL", *self._inside),
            *("unshare", "--pid", "--kill-child", "--mount-proc", "--propagation", "slave"),
            *("sh", "-c", _BOOT, self._boot_id),
        )
        self.server = pool.start(name, address=self.address, prefix=prefix, **options)

    def settings(self, **more):
        """Its table in config.toml."""
        return self.server.settings(**{"dir": str(self.dir), **more})

    def cut(self, reset=False):
        """Drop every packet to and from it. With `reset`, refuse them instead."""
        incoming = "meta l4proto tcp reject with tcp reset" if reset else "drop"
        outgoing = "accept" if reset else "drop"
        rules = f"""flush ruleset
        table ip cut {{
            chain in {{ type filter hook input priority 0; iifname eth0 {incoming}; }}
            chain out {{ type filter hook output priority 0; oifname eth0 {outgoing}; }}
        }}"""
        _run(*self._inside, "nft", "-f", "-", stdin=rules)

    def heal(self):
        _run(*self._inside, "nft", "flush", "ruleset")

    def power_off(self):
        """Every process ends at once, and the laptop is told nothing."""
        self.cut()
        running = self._everything()
        self.server.process.kill()
        self.server.process.wait()
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            while running[0].status() != psutil.STATUS_ZOMBIE:  # process 1 is the last to go
                time.sleep(0.01)

    def power_on(self):
        self._boot_id.write_text(f"{uuid.uuid4()}\n")
        self.server.start()
        self.heal()

    def run(self, *argv):
        """Run a command among its mounts."""
        _run("nsenter", "--target", str(self._everything()[0].pid), "--mount", *argv)

    def processes(self, *roles):
        """Its processes, oldest first, with these roles: sshd, worker, keeper, agent or other."""
        found = []
        for process in sorted(self._everything(), key=lambda each: each.pid):
            with contextlib.suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE and _role(process) in roles:
                    found.append(process)
        return found

    def at_work(self):
        return self.processes("worker", "keeper", "agent", "other")

    def _everything(self):
        if self.server.process.poll() is not None:
            return []
        return psutil.Process(self.server.process.pid).children(recursive=True)


def _role(process):
    if process.name().startswith("sshd"):
        return "sshd"
    if os.getsid(process.pid) != process.pid:
        return "other"
    argv = process.cmdline()
    if argv and argv[-1].endswith("# radar-worker"):
        return "keeper" if os.readlink(f"/proc/{process.pid}/fd/0") == os.devnull else "worker"
    return "agent" if argv[:2] == ["bash", "-c"] and "RADAR_TASK" in process.environ() else "other"


class Network:
    def __init__(self, root):
        assert is_isolated(), "Mark the test `isolated`."
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS):
            raise OSError(ctypes.get_errno(), "Cannot make a mount namespace")
        _run("mount", "--make-rprivate", "/")
        _run("mount", "--make-rshared", "/")  # with the hosts alone, so that they see later disks
        Disk(Path("/run/netns"), 1)
        setup = f"link add switch type bridge\naddress add {LAPTOP}/24 dev switch\n"
        _run("ip", "-batch", "-", stdin=setup + "link set switch up\n")
        self.root = root
        self.pool = Pool(root / "ssh")
        self.index = Index(LAPTOP)
        self.hosts = []
        self.fleet = None

    def host(self, name, disk_mb=64, **options):
        """`options` are those of `Pool.start`."""
        self.hosts.append(Machine(self.pool, name, len(self.hosts) + 2, disk_mb, **options))
        return self.hosts[-1]

    def laptop(self, disk_mb=96, files=None):
        """A `Fleet` whose registry, repository and temporary files share `fleet.disk`."""
        disk = Disk(self.root / "laptop", disk_mb)
        self.fleet = fleet = Fleet(disk.path, files)
        fleet.disk = disk
        (disk.path / "tmp").mkdir()
        fleet.env["TMPDIR"] = str(disk.path / "tmp")
        fleet.env["PYTHONPATH"] = str(Path(radar_fleet.__file__).parents[1])
        return fleet

    def finish(self):
        """Close, and fail if anything but sshd would have outlived the test on any machine."""
        try:
            if self.fleet:
                self.fleet.finish(lambda: [p for host in self.hosts for p in host.at_work()])
        finally:
            self.close()

    def close(self):
        self.index.stop()
        if self.fleet:
            self.fleet.close()
        for host in self.hosts:
            host.power_off()
        self.pool.close()
