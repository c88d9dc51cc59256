"""A pytest plugin: the `sshd` fixture starts real OpenSSH servers on loopback, with own keys.

    host = sshd.start("build1")
    fleet.configure(hosts={"build1": host.settings(slots=2)})

Each host has its own port, host key and plain HOME. It logs in as whoever runs the tests.
"""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from radar_fleet.config.settings import Host
from tests.support.leftovers import assert_all_end

PATH = "/usr/local/bin:/usr/bin:/bin"


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def fingerprint(server):
    argv = ["ssh-keygen", "-l", "-f", server.root / "key.pub"]
    return subprocess.check_output(argv, text=True).split()[1]


def registry_settings():
    """The variables with which this machine's pip and uv reach their registry."""
    wanted = ("PIP_", "UV_", "SSL_CERT_", "REQUESTS_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {name: value for name, value in os.environ.items() if name.upper().startswith(wanted)}


def free_port(address="127.0.0.1"):
    with socket.socket() as probe:
        probe.bind((address, 0))
        return probe.getsockname()[1]


def processes_under(folder):
    """What works in `folder`: workers, keepers and agents all have their directory there."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.pid != os.getpid():
                found.append(process)
    return found


def end_processes_under(folder):
    while found := processes_under(folder):
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


class Server:
    """`shell` stands in for the account's login shell. `prefix` goes before sshd's command."""

    def __init__(self, pool, name, shell, env, options, address, prefix):
        self.pool, self.name, self.address, self.prefix = pool, name, address, list(prefix)
        self.root = pool.root / name
        self.home = self.root / "home"
        self.dir = self.home / ".radar-worker"
        self.home.mkdir(parents=True)
        self.host_key = make_key(self.root / "key")
        self.shell = shutil.which(shell)
        self.env = {"HOME": self.home, "PATH": PATH, "SHELL": self.shell, **(env or {})}
        self.options = options
        self.port = None
        self.process = None

    def settings(self, **more):
        """Its table in config.toml."""
        table = {"ssh": self.name, "ssh_config": str(self.pool.config), "dir": str(self.dir)}
        return {**table, "python": sys.executable, "min_disk_mb": 16, "min_memory_mb": 0, **more}

    def host(self, **more):
        return Host(self.name, **{**self.settings(**more), "ssh_config": self.pool.config})

    def start(self):
        """Start listening: after `stop`, on the same port."""
        fixed = self.port
        for _ in range(5):  # another test may take the port first
            self.port = fixed or (2222 if self.prefix else free_port(self.address))
            if self._listen():
                return
        raise AssertionError((self.root / "log").read_text())

    def _listen(self):
        env = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        lines = [
            *self.options,
            f"ListenAddress {self.address}:{self.port}",
            f"HostKey {self.root / 'key'}",
            f"AuthorizedKeysFile {self.pool.key}.pub",
            f"SetEnv {env}",
            f'ForceCommand cd && exec {self.shell} -c "$SSH_ORIGINAL_COMMAND"',
            *("PidFile none", "StrictModes no", "PermitUserRC no", "PrintMotd no"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no", "UsePAM no"),
        ]
        (self.root / "config").write_text("\n".join(lines) + "\n")
        log = self.root / "log"
        log.write_text("")
        program = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin:/usr/bin")
        assert program, "These tests need openssh-server: run tests/run."
        argv = [*self.prefix, program, "-D", "-f", self.root / "config", "-E", log]
        self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)
        while self.process.poll() is None:
            if "Server listening" in log.read_text():
                return True
            time.sleep(0.005)
        return False

    def connections(self):
        """The sshd processes that serve links, without what they run."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.name().startswith("sshd"):
                    found.append(process)
        return found

    def signal_connections(self, number=signal.SIGKILL):
        """SIGKILL drops every link. SIGSTOP makes them silent, as a partition does."""
        for process in self.connections():
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)

    def stop(self):
        """Stop sshd and drop its links. Keepers carry on."""
        if self.process.poll() is None:
            self.signal_connections()
            self.process.kill()
            self.process.wait()


class Pool:
    """The servers of one test, and the client's key, config and known_hosts for them all."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        self.key = root / "id"
        self.config = root / "ssh_config"
        self.known_hosts = root / "known_hosts"
        self.servers = []
        make_key(self.key)
        self.known_hosts.touch()
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # sshd will not start without it

    def start(
        self,
        name="build1",
        *,
        shell="bash",
        env=None,
        known=True,
        options=(),
        client=(),
        address="127.0.0.1",
        prefix=(),
    ):
        """`options` are lines for sshd_config, and `client` for the host's block of ssh_config."""
        server = Server(self, name, shell, env, options, address, prefix)
        server.start()
        self.servers.append(server)
        if known:
            self.trust(server, server.host_key)
        lines = [
            *client,
            f"HostName {address}",
            f"Port {server.port}",
            f"User {getpass.getuser()}",
            f"IdentityFile {self.key}",
            f"UserKnownHostsFile {self.known_hosts}",
            *("GlobalKnownHostsFile /dev/null", "IdentitiesOnly yes", "IdentityAgent none"),
        ]
        with self.config.open("a") as config:
            config.write("\n  ".join([f"Host {name}", *lines]) + "\n")
        return server

    def trust(self, server, key):
        with self.known_hosts.open("a") as file:
            file.write(f"[{server.address}]:{server.port} {key}")

    def close(self):
        for server in self.servers:
            server.stop()
        end_processes_under(self.root)


@pytest.fixture
def sshd(request, tmp_path):
    pool = Pool(tmp_path / "ssh")
    yield pool
    try:
        if "fleet" not in request.fixturenames:  # which has looked, on these hosts too
            assert_all_end(lambda: processes_under(pool.root))
    finally:
        pool.close()
