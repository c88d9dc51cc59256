"""A real single-node Slurm. Start it in a test marked `isolated`, as it listens on fixed ports."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from tenacity import retry, stop_after_delay, wait_fixed

from tests.support.namespace import is_isolated

SETTINGS = """\
ClusterName=test
SlurmctldHost={node}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MailProg=/bin/true
ReturnToService=2
NodeName=node NodeHostname={node} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=node Default=YES
"""


class Cluster:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def __call__(self, *argv):
        done = subprocess.run(argv, env=os.environ | self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def jobs(self, state, field="%i"):
        return self("squeue", "--noheader", f"--states={state}", f"--format={field}").split()

    @retry(stop=stop_after_delay(120), wait=wait_fixed(0.2), reraise=True)
    def wait_until_idle(self):
        assert self("sinfo", "--noheader", "--format=%t") == "idle"


@contextmanager
def _daemon(log, *argv, env=None):
    with open(log, "w") as output:
        process = psutil.Popen(argv, env=env, stdout=output, stderr=output)
    try:
        yield
    finally:
        process.kill()
        process.wait()


@retry(stop=stop_after_delay(60), wait=wait_fixed(0.05), reraise=True)
def _wait_for_file(path):
    path.stat()


@contextmanager
def slurm_cluster(logs):
    assert os.geteuid() == 0, "Starting Slurm needs root."
    assert is_isolated()
    # Slurm asks glibc for configured address families only, and 127.0.0.1 alone does not count.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    # Not under pytest's folder, whose path is too long for a socket.
    with TemporaryDirectory(prefix="slurm-") as name, ExitStack() as daemons:
        folder = Path(name)
        node = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, node=node))
        (folder / "munge.key").write_bytes(os.urandom(128))
        cluster = Cluster(folder)
        files = ("socket", "key-file", "pid-file", "seed-file")
        munge = [f"--{file}={folder}/munge.{file.removesuffix('-file')}" for file in files]
        daemons.enter_context(_daemon(logs / "munged.log", "/usr/sbin/munged", "-F", "-f", *munge))
        _wait_for_file(folder / "munge.socket")
        for daemon, *options in (["slurmctld"], ["slurmd", "-N", "node"]):
            argv = (f"/usr/sbin/{daemon}", "-D", *options)
            daemons.enter_context(_daemon(logs / f"{daemon}.log", *argv, env=cluster.env))
        cluster.wait_until_idle()
        try:
            yield cluster
        finally:
            cluster("scancel", "--quiet", "--partition=main")
            cluster.wait_until_idle()
