"""Every face names an outage, and none takes it for a verdict."""

import pytest

from tests.manager.test_tools import connect
from tests.night.stage import on_local, task
from tests.night.test_outages import ADD, index  # noqa: F401
from tests.tui.test_dashboard import dashboard
from tests.web.conftest import Site

pytestmark = pytest.mark.anyio


async def test_an_outage_shows_on_every_face(fleet, index):  # noqa: F811
    on_local(fleet, give_up_after="1s")
    task(fleet, ADD)
    fleet.run(code=3)

    async with dashboard(fleet, size=(80, 24)) as user:
        await user.sees("T1 could not be checked")
    async with dashboard(fleet) as user:
        await user.sees("refused>")
    assert "Connection refused" in Site(fleet).request("/").text
    async with connect(fleet) as manager:
        (obstacle,) = (await manager("watch", task="T1"))["obstacles"]
        assert (obstacle["kind"], obstacle["title"]) == ("outage", "T1 could not be checked")
        assert "Connection refused" in (await manager("verify", task="T1"))["outages"][0]
    assert fleet.json("verify", "T1", code=1)["result"] == "error"


async def test_vanished_settings_show_on_every_face(fleet):
    fleet.project(check="make test")
    fleet.new("Count", "test -f n")
    (fleet.home / "config.toml").unlink()
    for group in ("project", "host"):
        assert "config.toml" in fleet.radar(group, "list").stderr
    async with dashboard(fleet, size=(80, 24)) as user:
        await user.sees("config.toml needs mending")
    assert "config.toml needs mending" in Site(fleet).request("/").text
    async with connect(fleet) as manager:
        assert "config.toml" in (await manager("watch", task="T1"))["obstacles"][0]["title"]


def test_an_edit_says_that_a_question_is_still_open(fleet):
    fleet.obedient()
    fleet.new("do: radar ask Which", "test -f never")
    fleet.run(code=3)
    assert (
        "T1 is waiting for an answer." in fleet.radar("task", "edit", "T1", "--priority", 1).stdout
    )


def test_the_board_offers_no_sentence_as_a_command(fleet):
    fleet.obedient()
    fleet.new("do: echo theirs > a", "test -s a")
    (fleet.repo / "a").write_text("mine")
    fleet.run(code=3)
    (need,) = fleet.json("status")["needs_you"]
    assert not need["fix_is_command"]
    needs = Site(fleet).request("/").text.partition('id="needs"')[2]
    assert (needs.count('class="reason"'), needs.count('class="command"')) == (2, 0)
