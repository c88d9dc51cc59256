"""A bare Debian server: a debootstrap root, running its own sshd in mount and pid namespaces."""

import fcntl
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tenacity import retry, stop_after_delay, wait_fixed

SUITE = "bookworm"
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "debian"
# The server reaches package registries the way this machine does.
BORROWED = ("etc/hosts", "etc/resolv.conf")
AUTHORITIES = "usr/local/share/ca-certificates"


def _run(*argv):
    done = subprocess.run(argv, capture_output=True, text=True, umask=0o022)
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr}"


def _bootstrap():
    """An archive of the smallest Debian there is, plus sshd: no Python, git or sudo."""
    archive, root = CACHE / f"{SUITE}.tar", CACHE / SUITE
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            shutil.rmtree(root, ignore_errors=True)
            # In its own namespace, the mounts that debootstrap makes cannot outlive it.
            options = ("--variant=minbase", "--include=openssh-server")
            _run("unshare", "--mount", "debootstrap", *options, SUITE, root)
            left_out = ("--exclude=./dev/*", "--exclude=*.deb")
            _run("tar", "-C", root, *left_out, "-cf", f"{archive}.part", ".")
            os.replace(f"{archive}.part", archive)
            shutil.rmtree(root)
    return archive


@retry(stop=stop_after_delay(60), wait=wait_fixed(0.05), reraise=True)
def _wait_for_port(port):
    socket.create_connection(("127.0.0.1", port)).close()


@contextmanager
def bare_server(folder):
    """Root may log in as `bare` with `.ssh_config`; `.key` is the public key that it uses."""
    assert os.geteuid() == 0, "Building a Debian root needs root."
    root = folder / "root"
    root.mkdir(parents=True)
    _run("tar", "-C", root, "--numeric-owner", "-xf", _bootstrap())
    for name in BORROWED:
        (root / name).unlink(missing_ok=True)
        shutil.copy(f"/{name}", root / name)
    if Path("/", AUTHORITIES).is_dir():
        shutil.copytree(f"/{AUTHORITIES}", root / AUTHORITIES, dirs_exist_ok=True)
    (root / "etc/dpkg/dpkg.cfg.d/throwaway").write_text("force-unsafe-io\n")
    for name in ("run/sshd", "root/.ssh"):
        (root / name).mkdir(exist_ok=True, mode=0o755)
    _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    shutil.copy(folder / "key.pub", root / "root/.ssh/authorized_keys")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    host_key = (root / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    (folder / "ssh_config").write_text(
        f"Host bare\n HostName 127.0.0.1\n Port {port}\n IdentityFile {folder}/key\n"
        f" IdentitiesOnly yes\n IdentityAgent none\n UserKnownHostsFile {folder}/known_hosts\n"
    )
    namespaces = ["bwrap", "--bind", root, "/", "--proc", "/proc", "--dev", "/dev"]
    namespaces += ["--chmod", "1777", "/dev/shm", "--unshare-pid", "--die-with-parent"]
    sshd = ["/usr/sbin/sshd", "-D", "-e", "-o", f"ListenAddress=127.0.0.1:{port}"]
    with open(folder / "sshd.log", "w") as log:
        server = subprocess.Popen([*namespaces, "--clearenv", *sshd], stderr=log, umask=0o022)
    try:
        _wait_for_port(port)
        yield SimpleNamespace(root=root, ssh_config=folder / "ssh_config", key=folder / "key.pub")
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(root, ignore_errors=True)
