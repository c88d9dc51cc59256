"""On every face, a decision is about what was shown, and a cancel stops the agent."""

import re
import shlex

import anyio
import pytest

from tests.manager.test_tools import connect
from tests.support.repos import git
from tests.tui.test_dashboard import dashboard
from tests.web.conftest import Site, page  # noqa: F401

pytestmark = pytest.mark.anyio

STALE = "has changed since"


class InReview:
    """T1 waits for a review and T2 for an answer, and each can move on to a newer one."""

    def __init__(self, fleet):
        self.fleet = fleet
        fleet.obedient()
        fleet.project(deliver="review")
        fleet.new("do: echo more >> a", "test -s a")
        fleet.new('do: echo >> q; radar ask "Question $(wc -l < q)?"', "test -f never")
        fleet.run(code=3)

    def move_on(self):
        self.fleet.radar("task", "reopen", "T1", "--reason", "Once more")
        self.fleet.radar("task", "answer", "T2", "Yes")
        self.fleet.run(code=3)

    def is_undecided(self):
        work, asking = self.fleet.show("T1"), self.fleet.show("T2")
        return (work["state"], asking["question"]) == ("verified", "Question 2?")


def pastes(fleet):
    return [shlex.split(need["fix"])[1:] for need in fleet.json("report")["needs_you"]]


def test_commands_from_an_old_report_are_refused_and_from_a_new_one_work(fleet):
    night = InReview(fleet)
    old = pastes(fleet)
    assert [command[1] for command in old] == ["answer", "done"]
    seen = ("--seen", fleet.show("T1")["seen"])
    old += [["task", "reopen", "T1", "--reason", "No", *seen]]
    old += [["task", "edit", "T1", "--may-change", "tests/", *seen]]
    night.move_on()

    assert all(STALE in fleet.radar(*command, code=1).stderr for command in old)
    assert night.is_undecided()
    for command in pastes(fleet):
        fleet.radar(*command)
    assert [fleet.show(task)["state"] for task in ("T1", "T2")] == ["done", "open"]


async def test_the_manager_decides_on_what_it_was_shown(fleet):
    night = InReview(fleet)
    async with connect(fleet) as manager:
        await manager("task_diff", task="T1")
        await manager("status")
        night.move_on()
        await manager("watch", task="T1")

        assert STALE in await manager.refused("close_task", task="T1", evidence="Read it")
        assert STALE in await manager.refused("answer", task="T2", text="No")
        assert night.is_undecided()

        await manager("task_diff", task="T1")
        await manager("show_task", task="T2")
        assert (await manager("close_task", task="T1", evidence="Read it"))["state"] == "done"
        assert (await manager("answer", task="T2", text="No"))["state"] == "open"


async def test_the_manager_answers_the_question_that_a_list_showed(fleet):
    night = InReview(fleet)
    async with connect(fleet) as manager:
        assert "no project shoop" in await manager.refused("list_tasks", project="shoop")
        assert "Question 1?" in str(await manager("list_tasks", project="shop"))
        await manager("show_task", task="T1")
        night.move_on()
        assert STALE in await manager.refused("answer", task="T2", text="No")
        await manager("list_tasks")
        assert STALE in await manager.refused("close_task", task="T1", evidence="Listed")


async def test_the_managers_new_goal_reaches_a_working_agent(fleet):
    began = fleet.root / "began"
    fleet.obedient()
    fleet.new(f"do: echo old > a; touch {began}; sleep 600", "test -s a")
    async with connect(fleet) as manager:
        await manager("dispatch", task="T1")
        fleet.wait(began.exists)
        await manager("edit_task", task="T1", goal="do: echo new > a", reason="It changed")
    fleet.run()
    assert git(fleet.repo, "show", "main:a") == "new"


async def test_an_open_prompt_does_not_accept_newer_work(fleet):
    night = InReview(fleet)
    async with dashboard(fleet) as user:
        await user.choose("T1")
        await user.sees(" d Accept")
        await user.press("d")
        await user.sees("esc Back", "enter")
        await anyio.to_thread.run_sync(night.move_on)
        await user.press("enter")
        await user.sees(STALE)
    assert night.is_undecided()


def test_a_page_names_what_it_shows_and_the_server_holds_it_to_that(fleet):
    night, site = InReview(fleet), Site(fleet)
    seen = re.search(r'data-seen="(\w+)"', site.request("/tasks/T1/diff").text)[1]
    asked = re.search(r'data-asked="(\w+)"', site.request("/").text)[1]
    night.move_on()
    assert STALE in site.request("/tasks/T1/done", {"text": "Read it", "seen": seen}).text
    assert STALE in site.request("/tasks/T2/answer", {"text": "No", "seen": asked}).text
    assert "takes no text" in site.request("/fleet/stop", {"text": "Lunch"}).text
    assert night.is_undecided()


@pytest.mark.full
def test_a_dialog_and_a_draft_stay_with_what_they_were_begun_on(fleet, page):  # noqa: F811
    from playwright.sync_api import expect

    night, site = InReview(fleet), Site(fleet)
    board = page.context.browser.new_page()
    board.goto(site.url)
    board.fill("#answer-T2 textarea", "No")
    page.goto(site.at("/tasks/T1/diff"))
    page.click("#done-T1")
    page.fill("dialog textarea", "Read it")
    night.move_on()
    expect(page.locator("#patch .add")).to_have_count(2)
    expect(board.locator("#needs")).to_contain_text("Question 2?")

    page.click("dialog .primary")
    expect(page.locator("dialog .error")).to_contain_text(STALE)
    # The page may have seen the first question go, and its form with it.
    if board.input_value("#answer-T2 textarea"):
        board.click("#answer-T2 .primary")
        expect(board.locator("#answer-T2 .error")).to_contain_text(STALE)
    assert night.is_undecided()

    page.click("dialog .back")
    page.click("#done-T1")
    page.click("dialog .primary")
    expect(page.locator("#task .badge")).to_have_text("closed")
    board.fill("#answer-T2 textarea", "No")
    board.click("#answer-T2 .primary")
    expect(board.locator("#said")).to_contain_text("T2 has its answer")


async def by_command(fleet):
    fleet.radar("task", "cancel", "T1")


async def by_override(fleet):
    fleet.radar("task", "done", "T1", "--override", "--reason", "Not needed")


async def by_web(fleet):
    assert Site(fleet).request("/tasks/T1/cancel", {}).status == 200


async def by_mcp(fleet):
    async with connect(fleet) as manager:
        await manager("cancel_task", task="T1", reason="Not needed")


async def by_tui(fleet):
    async with dashboard(fleet) as user:
        await user.choose("T1")
        await user.act("c", "Cancel")


@pytest.mark.parametrize("cancel", [by_command, by_override, by_web, by_mcp, by_tui])
async def test_a_cancel_stops_the_agent_with_no_run_and_keeps_its_work(fleet, cancel):
    began = fleet.root / "began"
    fleet.agent("slow", f"echo line >> a; [ -e {began} ] || {{ touch {began}; sleep 600; }}")
    fleet.new("Write two lines", "test -s a")
    fleet.radar("dispatch", "T1")
    fleet.wait(began.exists)

    await cancel(fleet)

    assert fleet.show("T1")["history"][0]["state"] == "ended"
    assert "+line" in fleet.radar("task", "diff", "T1").stdout
    fleet.radar("task", "reopen", "T1", "--reason", "Needed after all")
    fleet.run()
    assert git(fleet.repo, "show", "main:a").split() == ["line", "line"]
