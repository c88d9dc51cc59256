"""How soon the loop reacts, what a large fleet costs, and how costs grow."""

import contextlib
import time
from statistics import median

import psutil

from tests.bench.rig import ADDS_A_FILE, open_tasks, rig, timed_run
from tests.support.sshd import processes_under

HOSTS, EACH, WINDOW = 50, 10, 20.0


def latency(root, rounds):
    """Agents and checks stamp their own times, so both ends of each wait are real."""
    slots, log = 4, root / "stamps"
    stamp = f"echo $RADAR_TASK $EPOCHREALTIME >>{log}"
    agent = f"{stamp}.starts; sleep 0.$((RANDOM % 500 + 500)); {ADDS_A_FILE}; {stamp}.exits"
    with rig(root, agent, slots) as (fleet, _):
        open_tasks(fleet, 16 * rounds, "echo $EPOCHREALTIME; test -s {}.txt")
        timed_run(fleet)
        checks = fleet.sql("SELECT task, output FROM verifications WHERE purpose = 'candidate'")
    starts, exits = (
        {task: float(at) for task, at in map(str.split, file.read_text().splitlines())}
        for file in (log.with_suffix(".starts"), log.with_suffix(".exits"))
    )
    to_check = median(float(output) - exits[f"T{task}"] for task, output in checks)
    pairs = zip(sorted(starts.values())[slots:], sorted(exits.values()), strict=False)
    yield "an agent's exit to the start of its check", f"{to_check * 1000:.0f} ms"
    yield "an agent's exit to the next agent", f"{median(a - b for a, b in pairs) * 1000:.0f} ms"


def _cpu_share(processes):
    def used():
        return [sum(process.cpu_times()[:2]) for process in processes]

    before = used()
    time.sleep(WINDOW)
    return [100 * (after - was) / WINDOW for was, after in zip(before, used(), strict=True)]


def crowd(root, rounds):
    """Each host is its own SSH connection, worker and folder, behind one sshd."""
    quiet = root / "quiet"
    agent = f"exec 3<> <(:); until test -e {quiet}; do echo step; read -t 1 -u 3; done; read -u 3"
    with rig(root, agent, options=["MaxStartups 100"]) as (fleet, host):
        hosts = {f"h{n}": host.settings(slots=EACH, dir=f"{host.dir}/{n}") for n in range(HOSTS)}
        fleet.configure(hosts={"build": None, **hosts})
        open_tasks(fleet, HOSTS * EACH, "test -s {}.txt")
        run = psutil.Process(fleet.start("run").pid)
        for table in ("attempts WHERE started_at", "verifications"):
            query = f"SELECT count(*) FROM {table}"
            fleet.wait(lambda q=query: fleet.sql(q) == [(HOSTS * EACH,)], timeout=900)
        agents = [p for p in processes_under(host.home) if p.name() == "bash"]
        keepers = [p.parent() for p in agents if p.parent().name() != "bash"]
        (steps,) = fleet.sql("SELECT count(*) FROM steps")[0]
        busy, *_ = _cpu_share([run])
        rate = (fleet.sql("SELECT count(*) FROM steps")[0][0] - steps) / WINDOW
        memory, own = run.memory_info().rss, median(k.memory_full_info().uss for k in keepers)
        quiet.touch()
        time.sleep(3)
        idle, *idle_keepers = _cpu_share([run, *keepers])
    title = f"{HOSTS} hosts, {len(keepers)} live attempts, {rate:.0f} events a second"
    yield title, f"coordinator {busy:.0f}% of a core and {memory / 1e6:.0f} MB"
    yield "the same attempts, silent", f"coordinator {idle:.1f}% of a core"
    share = sum(idle_keepers) / len(keepers)
    yield "one of their keepers", f"{own / 1e6:.1f} MB of its own, {share:.2f}% of a core"


def _run_and_weigh(root, agent, count):
    """Seconds for a run, and the coordinator's peak memory."""
    with rig(root, agent) as (fleet, _):
        open_tasks(fleet, count, "test -s {}.txt")
        began, run, peak = time.perf_counter(), fleet.start("run"), 0
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, psutil.Process(run.pid).memory_info().rss)
            time.sleep(0.05)
        assert run.returncode == 0, run.log.read_text()
        return f"{time.perf_counter() - began:.1f} s, {peak / 1e6:.0f} MB"


def growth(root, rounds):
    runs = [_run_and_weigh(root / f"tasks{n}", ADDS_A_FILE, n) for n in (100, 1000)]
    yield "100 tasks, then 1,000", "; ".join(runs)
    talkers = (f"seq -f '%099.0f' {mb * 10_000}; {ADDS_A_FILE}" for mb in (10, 100))
    runs = [_run_and_weigh(root / f"log{n}", agent, 1) for n, agent in enumerate(talkers)]
    yield "an agent that prints 10 MB, then 100 MB", "; ".join(runs)
