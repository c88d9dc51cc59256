"""`radar logs` beside a working agent."""

import json

import pytest

from radar_fleet.session import open_session
from radar_fleet.views.logs import attempts_of


def test_steps_are_followed_through_a_retry_and_raw_output_cannot_drive_the_terminal(fleet):
    fleet.configure(sandbox="off")
    fleet.agent(
        "talker",
        f"""printf 'Try %s \\033]0;title\\007\\n' $RADAR_ATTEMPT
        until [ -e {fleet.root}/finish ]; do sleep 0.1; done
        echo $RADAR_ATTEMPT > count""",
    )
    fleet.new("Count to two", "grep -x 2 count")
    assert "No agent has started" in fleet.radar("logs", "T1").stderr
    text, lines = fleet.start("logs", "T1", "-f"), fleet.start("logs", "T1", "-f", "--json")
    run = fleet.start("run")
    fleet.wait(lambda: all("Try 1" in reader.log.read_text() for reader in (text, lines)))
    assert "Try 1 ␛]0;title␇\n" in fleet.radar("logs", "T1", "--raw").stdout
    (fleet.root / "finish").touch()
    assert [process.wait() for process in (run, text, lines)] == [0, 0, 0]

    assert text.log.read_text() == fleet.radar("logs", "T1").stdout
    assert "T1.2  talker on local" in text.log.read_text()
    assert "\x1b" not in text.log.read_text()
    steps = [json.loads(line) for line in lines.log.read_text().splitlines()]
    assert steps == fleet.json("logs", "T1")


def test_with_no_coordinator_steps_come_from_the_host_and_are_not_consumed(fleet):
    fleet.leaves_processes = True
    fleet.agent("talker", "echo Reading the code; sleep 600")
    fleet.new("Read", "test -e read")
    fleet.radar("dispatch", "T1")
    before = fleet.sql("SELECT cursor FROM attempts")
    fleet.wait(lambda: "Reading the code" in fleet.radar("logs", "T1").stdout)
    assert fleet.sql("SELECT cursor FROM attempts") == before


@pytest.mark.anyio
async def test_attempts_that_come_and_go_while_one_is_shown_are_shown_too(fleet):
    fleet.agent("counter", "echo $RADAR_ATTEMPT > count")
    fleet.new("Count to three", "grep -x 3 count")
    fleet.radar("dispatch", "T1")
    shown = []
    async with open_session(fleet.home) as session:
        async for attempt in attempts_of(session, 1, None, follow=True, earlier=True):
            if not shown:
                fleet.run()
            shown.append(attempt.id)
    assert shown == ["T1.1", "T1.2", "T1.3"]
