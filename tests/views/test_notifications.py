"""What reaches the user's phone or desktop during a run."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from radar_fleet.coordinator.chores import notify


@pytest.fixture
def service():
    """A webhook on loopback. It keeps what is posted to /hook, and fails at any other path."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/hook":
                server.received.append(posted)
            self.send_response(200 if self.path == "/hook" else 500)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.received, server.url = [], f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def record_messages(fleet):
    """Configure a command that keeps each message, and return what reads them."""
    file = fleet.root / "messages"
    file.touch()
    keep = f"""printf '%s|%s|%s\\0' "$RADAR_EVENT" "$RADAR_TITLE" "$(cat)" >> {file}"""
    fleet.configure(notify={"command": keep})
    return lambda: [entry.split("|", 2) for entry in file.read_text().split("\0")[:-1]]


def test_a_question_and_the_end_of_a_run_are_each_sent_once_to_everyone(fleet, service):
    messages = record_messages(fleet)
    fleet.configure(notify={"urls": [f"{service.url}/hook"]})
    fleet.obedient()
    fleet.run()
    assert messages() == []

    question = "$(touch ran) <b>@here [a](b)?"
    fleet.new(f"Paint it\ndo: radar ask '{question}'", "test -e hue")
    fleet.new("Sum it\ndo: echo 12 > total", "test -s total")
    fleet.run(code=3)
    asked, finished = messages()
    assert asked[:2] == ["needs_you", "radar: T1 has a question"]
    assert "$(touch ran)" in asked[2]
    assert "radar task answer T1" in asked[2]
    assert not any(mark in asked[2] for mark in ("<b>", "@", "]("))
    assert not (fleet.repo / "ran").exists()
    assert finished[:2] == ["finished", "radar: run finished, 1 of 2 landed"]
    assert [posted["title"] for posted in service.received] == [asked[1], finished[1]]

    fleet.run(code=3)
    assert [event for event, *_ in messages()] == ["needs_you", "finished", "finished"]


def test_work_for_review_is_announced(fleet):
    messages = record_messages(fleet)
    fleet.project(deliver="review")
    fleet.obedient()
    fleet.new("do: echo 12 > total", "test -s total")
    fleet.run(code=3)
    assert messages()[0][:2] == ["needs_you", "radar: T1 is ready for review"]


def test_a_stalled_agent_is_reported_and_left_running(fleet):
    fleet.leaves_processes = True
    messages = record_messages(fleet)
    fleet.configure(stall_after="1s")
    fleet.agent("sleeper", "sleep 600")
    fleet.new("Think", "test -e thought")
    fleet.start("run")
    ((event, title, text),) = fleet.wait(messages)
    assert (event, title) == ("stalled", "radar: T1 has stalled")
    assert "radar inspect T1" in text
    assert fleet.state("T1") == "working"


def test_notifiers_that_fail_stop_nothing_and_their_secrets_stay_out_of_the_report(fleet, service):
    urls = [f"{service.url}/hush-hush", "nonsense://hush-hush"]
    fleet.configure(notify={"command": "exit 7", "urls": urls})
    fleet.obedient()
    fleet.new("do: echo 12 > total", "test -s total")
    done = fleet.run()
    assert "1 of 1 landed" in done.stdout
    for problem in ("exited with 7", "URL 1 did not take", "URL 2 is not one"):
        assert problem in done.stdout
    assert "hush-hush" not in done.stdout + done.stderr


def test_a_burst_rings_once():
    burst = [notify.Message("needs_you", f"T{n} is blocked", f"T{n}") for n in range(1, 26)]
    (message,) = notify._gathered(burst)
    assert message.title == "radar: 25 things need you"
    assert message.body.endswith("T10\n\nand 15 more: radar status")


@pytest.mark.anyio
async def test_a_command_that_hangs_is_ended_with_its_children(fleet, monkeypatch):
    monkeypatch.setattr(notify, "TIMEOUT", 0.5)
    hang = f"cd {fleet.root}; sleep 600 & wait"
    assert "took over" in await notify._to_command(
        hang, [notify.Message("finished", "Title", "Body")]
    )
    fleet.wait(lambda: not fleet.processes())
