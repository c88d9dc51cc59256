"""Keepers as jobs of a real Slurm, and in scopes of a real systemd, both reached over SSH."""

import time

import pytest

from tests.support.repos import git
from tests.support.slurm import slurm_cluster
from tests.support.systemd import user_manager

pytestmark = pytest.mark.full


@pytest.fixture
def slurm(fleet, sshd):
    with slurm_cluster(fleet.root) as cluster:
        cluster.login = sshd.start("login", env=cluster.env)
        fleet.configure(hosts={"login": cluster.login.settings(launcher="slurm")})
        fleet.obedient()
        yield cluster


def outcomes(fleet, task):
    return fleet.sql("SELECT outcome, fault FROM attempts WHERE task = ? ORDER BY fence", task[1:])


@pytest.mark.isolated
def test_tasks_land_as_slurm_jobs_with_their_limits(fleet, slurm):
    fleet.configure(hosts={"login": {"memory_max": "300M", "cpu_quota": "150%"}})
    assert "a trial (slurm) ran, outlived a logout" in fleet.radar("doctor").stdout
    report = "echo $SLURM_JOB_ID $SLURM_MEM_PER_NODE $SLURM_CPUS_PER_TASK"
    tasks = [fleet.new(f"do: {report} > job{n}", f"test -s job{n}") for n in range(3)]
    fleet.run()
    jobs = [git(fleet.repo, "show", f"main:job{n}").split() for n in range(3)]
    assert len({job[0] for job in jobs}) == 3
    assert {tuple(job[1:]) for job in jobs} == {("300", "2")}
    assert all(outcomes(fleet, task) == [("passed", None)] for task in tasks)


@pytest.mark.isolated
def test_a_job_that_slurm_cancels_costs_no_attempt_and_loses_no_work(fleet, slurm):
    first_time = "touch half ~/started; exec sleep 600"
    task = fleet.new(f"do: test -e half || {{ {first_time}; }}; touch whole", "ls half whole")
    run = fleet.start("run")
    fleet.wait((slurm.login.home / "started").exists)
    slurm("scancel", *slurm.jobs("RUNNING"))
    assert run.wait() == 0, run.log.read_text()
    assert outcomes(fleet, task) == [("fault", "killed"), ("passed", None)]
    assert (fleet.state(task), fleet.show(task)["attempts"]) == ("done", 0)


@pytest.mark.isolated
def test_time_in_the_queue_is_neither_a_stall_nor_part_of_the_deadline(fleet, slurm):
    fleet.configure(deadline="8s", stall_after="8s", lease="9s")
    slurm("scontrol", "update", "PartitionName=main", "State=DOWN")
    patient, dropped, unwanted = (fleet.new(f"do: touch {n}", f"test -e {n}") for n in "abc")
    run = fleet.start("run")
    fleet.wait(lambda: len(slurm.jobs("PENDING")) == 3)
    queued = time.monotonic()
    fleet.wait(lambda: "queue" in fleet.radar("status").stdout)

    fleet.radar("task", "cancel", unwanted)
    (name,) = (job for job in slurm.jobs("PENDING", "%j") if f"-{dropped}." in job)
    slurm("scancel", f"--name={name}")
    fleet.wait(lambda: outcomes(fleet, dropped)[0] == ("fault", "killed"))
    fleet.wait(lambda: not any(f"-{unwanted}." in job for job in slurm.jobs("PENDING", "%j")))
    fleet.wait(lambda: time.monotonic() - queued > 12)
    slurm("scontrol", "update", "PartitionName=main", "State=UP")

    assert run.wait() == 0, run.log.read_text()
    assert outcomes(fleet, patient) == [("passed", None)]
    assert (fleet.state(dropped), fleet.show(dropped)["attempts"]) == ("done", 0)
    assert not fleet.events("stall") and not fleet.events("lapsed")


def test_limits_put_each_attempt_in_a_systemd_scope(fleet, sshd):
    with user_manager(fleet.root) as manager:
        server = sshd.start(env=manager.env)
        fleet.configure(hosts={"build1": server.settings(memory_max="300M", cpu_quota="150%")})
        fleet.obedient()
        wait = "touch ~/started; until test -e ~/go; do sleep 0.1; done"
        task = fleet.new(f"do: {wait}; cp /proc/self/cgroup made", "test -s made")
        fleet.radar("dispatch", task)
        fleet.wait((server.home / "started").exists)
        scope = manager("list-units", "--plain", "--no-legend", "radar-*.scope").split()[0]
        assert manager.show(scope, "MemoryMax") == str(300 << 20)
        assert manager.show(scope, "CPUQuotaPerSecUSec") == "1.500000s"
        (server.home / "go").touch()
        fleet.run()
        assert scope in git(fleet.repo, "show", "main:made")
        assert "does not linger" in fleet.radar("doctor", code=1).stdout
