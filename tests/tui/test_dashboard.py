"""`radar ui`, driven through Textual's pilot."""

import os
import pty
import select
import shlex
import termios
from contextlib import asynccontextmanager

import anyio
import pytest

from radar_fleet.session import open_session
from radar_fleet.tui.dashboard import Dashboard
from tests.support import history
from tests.support.fleet import PATIENCE

pytestmark = pytest.mark.anyio


class User:
    def __init__(self, pilot):
        self.press, self.app = pilot.press, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *words, but_not=None):
        """Wait until one line of the screen holds all the words."""
        with anyio.move_on_after(PATIENCE):
            while True:
                screen = self.screen
                found = any(all(word in row for word in words) for row in screen.split("\n"))
                if found and not (but_not and but_not in screen):
                    return
                await anyio.sleep(0.05)
        pytest.fail(f"{words} are not on the screen:\n{self.screen}")

    async def choose(self, task):
        await self.press("escape", "slash", *task, "enter")
        await self.sees("▌", f" {task} ")

    async def act(self, key, label, text=""):
        await self.sees(f" {key} {label}")
        await self.press(key)
        await self.sees("esc Back", "enter")
        await self.press(*text, "enter")
        with anyio.fail_after(PATIENCE):
            while self.app.screen.is_modal:
                await anyio.sleep(0.05)


@asynccontextmanager
async def dashboard(fleet, size=(140, 36)):
    async with open_session(fleet.home) as session, Dashboard(session).run_test(size=size) as pilot:
        yield User(pilot)


@pytest.fixture
def night(fleet):
    history.fill(fleet.home, repo=fleet.repo)
    return fleet


@pytest.fixture
def long_night(fleet):
    history.fill(fleet.home, 2000)
    return fleet


async def test_a_live_run_is_watched_answered_recovered_and_stopped(fleet):
    fleet.leaves_processes = True
    fleet.agent(
        "maker",
        """case $RADAR_TASK in
            T1) if grep -q Teal; then echo ok > hue; else radar ask 'Which colour?'; fi;;
            T2) echo Thinking hard; sleep 600;;
        esac""",
    )
    async with dashboard(fleet) as user:
        await user.sees("No tasks yet")
        fleet.new("Paint it", "test -s hue")
        fleet.new("Draft it", "test -s final")
        fleet.start("run", "--watch")
        await user.sees("T1", "question", "Which colour?")
        await user.choose("T1")
        await user.act("a", "Answer", "Teal")
        await user.sees("1 of 2 landed")

        await user.choose("T2")
        await user.sees("maker on local", "Thinking hard")
        await user.act("r", "Recover")
        await user.press("enter")
        await user.sees("T2.2", "maker on local")
        await user.press("escape")
        await user.act("S", "Stop all")
        await user.sees("● stopped")
        await user.sees("T2", "parked")
        await user.act("G", "Go all")
        await user.sees("▌", "T2", "maker on local")


async def test_a_task_opens_into_its_story_log_diff_and_evidence(night):
    async with dashboard(night, (80, 24)) as user:
        await user.sees("build1 ", "gpu1 ")
        await user.press("down", "enter")
        await user.sees("6 of 6 attempts")
        await user.press("tab")
        await user.sees("T18.6")
        await user.sees("> Edit shop/totals.py")
        await user.press("3")
        await user.sees("+from decimal import Decimal")
        await user.press("4")
        await user.sees("fail", "T18.6", "exit 1")
        await user.press("escape")
        await user.sees("▌", "T18")


async def test_keys_act_on_the_chosen_task_and_a_refusal_is_shown(night):
    async with dashboard(night) as user:
        await user.choose("T18")
        await user.sees(" o Reopen")
        await user.press("o", "enter")
        await user.sees("reason", but_not="enter Reopen")
        await user.press("escape")
        assert night.state("T18") == "blocked"
        await user.act("o", "Reopen", "Again")
        assert night.state("T18") == "open"
        await user.act("c", "Cancel")
        assert night.state("T18") == "cancelled"
        await user.choose("T3")
        await user.press("c", "o", "s")
        await user.sees("Quit", but_not="Cancel")
        assert night.state("T3") == "done"


async def test_two_thousand_tasks_scroll_and_filter_without_being_loaded(long_night):
    async with dashboard(long_night) as user:
        await user.sees("1,795 of 2,000 landed")
        await user.press("end")
        ((oldest,),) = long_night.sql(
            "SELECT id FROM tasks WHERE landed NOTNULL ORDER BY updated_at LIMIT 1"
        )
        await user.sees("▌", f" T{oldest} ")
        assert len(user.app.screen.tasks.rows) < 200
        await user.press("slash", *"zebra")
        await user.sees("No task has “zebra”")
        await user.press("escape")
        await user.sees("▌", " T7 ")


async def test_markup_and_escapes_stay_text(fleet):
    words = "[b]x[/] [/nothing] \x1b]0;title\x07"
    shown = "[b]x[/] [/nothing] ␛]0;title␇"
    fleet.agent("maker", f"echo {shlex.quote(words)} | tee said")
    fleet.new(words, "cat said")
    fleet.new(words, "test -e never", "--after", "T1")
    fleet.radar("stop", "T2")
    fleet.run(code=3)
    async with dashboard(fleet) as user:
        await user.sees("T2", shown)
        await user.press("c")
        await user.sees("Cancel T2", shown)
        await user.press("escape", "down", "enter")
        for key, beside in (("1", "claim"), ("2", ":"), ("3", "+"), ("4", "│ ")):
            await user.press(key)
            await user.sees(beside, shown, but_not="claim" if key != "1" else None)
            assert "\x1b" not in user.screen


def test_it_runs_on_a_terminal_and_refuses_a_pipe(night):
    assert "needs a terminal" in night.radar("ui", code=2).stderr
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    night.env["TERM"] = "xterm-256color"
    process = night.start("ui", **dict.fromkeys(("stdin", "stdout", "stderr"), theirs))
    written = bytearray()

    def drawn():
        while select.select([ours], [], [], 0)[0]:
            written.extend(os.read(ours, 65536))
        return written

    night.wait(lambda: b"31 of 40 landed" in drawn())
    os.write(ours, b"/zebra/cart")  # in one burst, as over a slow link
    night.wait(lambda: "“zebra/cart”".encode() in drawn())
    os.write(ours, b"\x03")
    night.wait(lambda: drawn() and process.poll() is not None)
    assert process.returncode == 0
    assert b"\x1b[?1049l" in drawn()  # the user's own screen is back
    os.close(ours)
    os.close(theirs)
