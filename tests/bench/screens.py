"""The dashboards in Chromium and on a real terminal, with 10,000 tasks."""

import os
import pty
import select
import shutil
import statistics
import termios
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.bench.commands import filled
from tests.bench.faces import PAGES
from tests.web.conftest import Site

IDLE = 60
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


def timed(act, *args):
    began = time.perf_counter()
    act(*args)
    return f"{(time.perf_counter() - began) * 1000:.0f} ms"


def drain(terminal, seconds, until=None):
    drawn, end = b"", time.monotonic() + seconds
    while not (until and until in drawn) and (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            drawn += os.read(terminal, 65536)
    assert not until or until in drawn, drawn[-2000:]


def press(terminal, keys, words):
    os.write(terminal, keys)
    drain(terminal, 30, words)


def load_ms(page, url):
    page.goto(url)
    loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
    page.wait_for_timeout(500)
    return loaded


def tab_cpu(tools):
    """Seconds that the tab's main thread has worked."""
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def screens(root, rounds):
    with (
        filled(root / "night", 10_000, 100_000, 0, live=True) as fleet,
        sync_playwright() as playwright,
    ):
        site = Site(fleet)
        yield "the board, the first time, in the server", timed(site.request, "/")
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 140))
        ui = fleet.start("ui", **dict.fromkeys(("stdin", "stdout", "stderr"), theirs))
        for name, keys, words in SCREENS:
            yield f"`radar ui`: {name}", timed(press, ours, keys, words)
            drain(ours, 1)
        press(ours, b"\x1b", b"T7 ")

        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for path in reversed(PAGES):
            loads = [load_ms(page, site.at(path.format("T9978"))) for _ in range(rounds)]
            yield f"Chromium `{path.format('T')}`", f"{statistics.median(loads):.0f} ms"

        before = (cpu(site.process.pid), cpu(ui.pid), tab_cpu(tools))
        drain(ours, IDLE)
        after = (cpu(site.process.pid), cpu(ui.pid), tab_cpu(tools))
    for name, start, end in zip(("`radar web`", "`radar ui`", "tab"), before, after, strict=True):
        yield f"idle {name}", f"{(end - start) / IDLE:.2%} of a core"
