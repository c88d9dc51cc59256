"""Times the dashboards on a night of 10,000 tasks: `python -m tests.views.measure`."""

import os
import pty
import select
import shutil
import statistics
import tempfile
import termios
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import history
from tests.support.fleet import Fleet
from tests.web.conftest import Site

IDLE = 60
PAGES = (
    "/",
    "/tasks",
    "/tasks?q=cart",
    "/new",
    *(f"/tasks/T9978{t}" for t in ("", "/log", "/diff")),
)
# A screen, the keys that lead to it from the one before, and words that it draws.
SCREENS = (
    ("start-up", b"", b"landed"),
    ("story", b"\r", b"accept"),
    ("log", b"2", b"reported a step"),
    ("diff", b"3", b"no work"),
    ("evidence", b"4", b"check"),
    ("list", b"q", b"Hosts"),
    ("end of the list", b"\x1b[F", b"T1 "),
    ("filter", b"/zebra", b"No task has"),
)


def cpu(pid):
    """Seconds, more finely than psutil counts them."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def timed(name, pid, act, *args):
    before, start = cpu(pid), time.perf_counter()
    act(*args)
    wall, used = time.perf_counter() - start, cpu(pid) - before
    print(f"{name:32} {wall * 1000:5.0f} ms, {used * 1000:4.0f} ms of CPU")


def drain(terminal, seconds, until=None):
    drawn, end = b"", time.monotonic() + seconds
    while not (until and until in drawn) and (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            drawn += os.read(terminal, 65536)
    assert not until or until in drawn, drawn[-2000:]


def press(terminal, keys, words):
    os.write(terminal, keys)
    drain(terminal, 30, words)


def browse(page, site):
    """The time until the load event, and the CPU time of the tab's main thread."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    for path in reversed(PAGES):
        runs = []
        for _ in range(5):
            page.goto(site.at(path))
            loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
            runs.append((loaded, busy() * 1000))
            page.wait_for_timeout(500)
        wall, used = map(statistics.median, zip(*runs, strict=True))
        print(f"{'Chromium ' + path:32} {wall:5.0f} ms, {used:4.0f} ms of CPU")
    return busy


def measure(fleet):
    history.fill(fleet.home, 10_000, events=100_000, repo=fleet.repo)
    site = Site(fleet)
    for path in PAGES:
        timed(f"web {path}", site.process.pid, site.request, path)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 140))
    ui = fleet.start("ui", **dict.fromkeys(("stdin", "stdout", "stderr"), theirs))
    for name, keys, words in SCREENS:
        timed(f"ui {name}", ui.pid, press, ours, keys, words)
        drain(ours, 1)
    press(ours, b"\x1b", b"T7 ")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab = browse(page, site)
        before = (cpu(site.process.pid), cpu(ui.pid), tab())
        drain(ours, IDLE)
        after = (cpu(site.process.pid), cpu(ui.pid), tab())
    for name, start, end in zip(("web", "ui", "tab"), before, after, strict=True):
        print(f"idle {name:27} {(end - start) / IDLE:.2%} of a core")
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        made = Fleet(Path(root))
        try:
            measure(made)
        finally:
            made.close()
