"""The adapters on streams that the real agents wrote (see record.py)."""

import json
import time

import pytest

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.agents.provider_errors import provider_error, reset_time
from radar_fleet.system.secrets import Redactor
from tests.agents.direct import MARK, STREAMS, feed, reader, recorded
from tests.agents.record import RESET_AT, SCENARIOS

each_agent = pytest.mark.parametrize("name", TRAITS)


def replay(root, name, scenario, **options):
    adapter = reader(root, name, **options)
    lines, exit_code = recorded(name, scenario)
    steps = feed(adapter, lines)
    return adapter, steps, adapter.conclude(exit_code, "")


@each_agent
def test_a_run_reads_as_steps_with_its_last_words(tmp_path, name):
    adapter, steps, ending = replay(tmp_path, name, "work")
    assert [s["kind"] for s in steps] == ["info", "tool", "result", "tool", "error", "text"]
    assert "echo broken; exit 3" in steps[3]["text"]
    assert "broken" in steps[4]["text"]
    assert (ending.outcome, adapter.message) == ("finished", "I wrote the greeting.")
    assert (adapter.verdict, adapter.final, adapter.open_tool) == ("idle", True, None)


@each_agent
def test_the_verdict_is_unknown_until_work_begins_and_busy_during_a_tool(tmp_path, name):
    adapter = reader(tmp_path, name)
    assert adapter.verdict == "unknown"
    for line in recorded(name, "work")[0]:
        if any(step["kind"] == "tool" for step in adapter.read(line)):
            break
    assert (adapter.verdict, adapter.final) == ("busy", False)
    assert "tee notes.txt" in adapter.open_tool
    adapter.read(b'{"cut short": "' + MARK.encode())
    assert adapter.verdict == "unknown"


@pytest.mark.parametrize(
    ("name", "costs"),
    [
        ("claude", (0.018, 0.006)),
        ("codex", (None, None)),
        ("omp", (0.045, 0.015)),
        ("hermes", (None, None)),
    ],
)
def test_a_resumed_attempt_counts_only_its_own_tokens_and_cost(tmp_path, name, costs):
    first, _, _ = replay(tmp_path, name, "work")
    assert first.usage == {"input_tokens": 3000, "output_tokens": 300, "cost_usd": costs[0]}
    second, steps, _ = replay(tmp_path, name, "resumed", resume=first.session)
    assert second.usage == {"input_tokens": 1000, "output_tokens": 100, "cost_usd": costs[1]}
    assert "resumed its conversation" in steps[0]["text"]


@each_agent
def test_a_conversation_that_the_agent_refused_or_never_had_is_not_resumed(tmp_path, name):
    session = replay(tmp_path, name, "work")[0].session
    assert reader(tmp_path, name, resume=session).resume == session
    assert reader(tmp_path, name, resume=session).resume is None
    unanswered = replay(tmp_path, name, "unauthorized")[0].session
    assert reader(tmp_path, name, resume=unanswered).resume is None


@each_agent
@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    ("scenario", "fault"),
    [("unauthorized", "logged_out"), ("limit", "usage_limit"), ("outage", "outage")],
)
def test_a_providers_error_is_a_fault_whatever_the_exit_code(
    tmp_path, name, exit_code, scenario, fault
):
    adapter, _, _ = replay(tmp_path, name, scenario)
    ending = adapter.conclude(exit_code, "")
    assert (ending.outcome, ending.fault) == ("fault", fault)
    assert ending.fix == (TRAITS[name].login_fix if fault == "logged_out" else None)
    assert adapter.message == ""


@each_agent
def test_a_usage_limit_comes_with_its_reset(tmp_path, name):
    # Codex speaks in the host's time zone, and OMP counts from the day of the recording.
    slack = {"codex": 15 * 3600, "omp": 20 * 365 * 86400}.get(name, 0)
    assert abs(replay(tmp_path, name, "limit")[2].reset_at - RESET_AT) <= slack


@each_agent
def test_tool_output_that_speaks_of_limits_is_never_a_fault(tmp_path, name):
    adapter = reader(tmp_path, name)
    for line in recorded(name, "work")[0]:
        if results := [step for step in adapter.read(line) if step["kind"] == "result"]:
            break
    assert "usage limit reached. 401 Unauthorized" in results[0]["text"]
    ending = adapter.conclude(1, "429 usage limit reached; not logged in")
    assert (ending.outcome, ending.fault) == ("crashed", None)


def test_text_that_hermes_prints_cannot_pass_for_its_events(tmp_path):
    adapter, _, _ = replay(tmp_path, "hermes", "work")
    feed(adapter, [line.replace(MARK.encode(), b"0") for line in recorded("hermes", "limit")[0]])
    assert adapter.conclude(0, "").outcome == "finished"


@each_agent
def test_an_error_that_the_agent_recovered_from_is_forgotten(tmp_path, name):
    adapter = reader(tmp_path, name)
    feed(adapter, recorded(name, "outage")[0] + recorded(name, "work")[0])
    assert adapter.conclude(0, "").outcome == "finished"


@each_agent
def test_an_agent_that_had_to_be_ended_after_its_last_word_has_finished(tmp_path, name):
    assert replay(tmp_path, name, "work")[0].conclude(-9, "").outcome == "finished"


@each_agent
def test_an_agent_that_gives_up_before_its_first_turn_costs_nothing(tmp_path, name):
    ending = reader(tmp_path, name).conclude(2, "error: unknown option '--json'")
    assert (ending.outcome, ending.fault) == ("fault", "cannot_start")
    assert "unknown option '--json'" in ending.detail
    assert reader(tmp_path, name).conclude(1, "No API key found for x.").fault == "logged_out"


@each_agent
def test_a_version_with_other_events_stays_unknown_and_is_judged_by_its_work(tmp_path, name):
    adapter = reader(tmp_path, name)
    feed(adapter, [b'{"type": "turn/v2"}', b"Done."])
    assert (adapter.verdict, adapter.progress) == ("unknown", 0)
    assert adapter.conclude(0, "").outcome == "finished"
    assert set(adapter.usage.values()) == {None}


@pytest.mark.parametrize("name", ["claude", "omp"])
def test_an_agent_that_never_reached_the_model_spent_nothing(tmp_path, name):
    assert replay(tmp_path, name, "unauthorized", budget_usd=5.0)[0].usage["cost_usd"] == 0
    adapter = reader(tmp_path, name, budget_usd=5.0)
    adapter.conclude(2, "unknown option")
    assert adapter.usage["cost_usd"] == 0


def test_omp_is_ended_when_it_has_a_budget_but_no_price(tmp_path):
    lines = [json.loads(line) for line in recorded("omp", "work")[0]]
    for event in lines:
        event.get("message", {}).get("usage", {}).get("cost", {})["total"] = 0
    adapter = reader(tmp_path, "omp", budget_usd=5.0)
    feed(adapter, [json.dumps(event).encode() for event in lines[:-4]])
    assert adapter.final
    assert adapter.usage["cost_usd"] is None
    assert "budget cannot be kept" in adapter.conclude(-15, "").detail


@each_agent
def test_huge_lines_invalid_text_and_unknown_events_change_nothing(tmp_path, name):
    lines, _ = recorded(name, "work")
    mark = MARK.encode()
    noise = [b"\xff\xfe" + mark, b'{"type": "new", "mark": "%s"}' % mark, b"[" * 100_000 + mark]
    huge = [line.replace(b"broken", b"\xff\\ud800" + b"x" * 5_000_000) for line in lines]
    adapter = reader(tmp_path, name)
    steps = feed(adapter, [line for real in huge if b"{" in real for line in (*noise, real)])
    assert max(map(len, huge)) > 5_000_000
    assert [s["kind"] for s in steps] == ["info", "tool", "result", "tool", "error", "text"]
    assert all(len(step["text"].encode()) < 2100 for step in steps)
    assert (adapter.conclude(0, "").outcome, adapter.verdict) == ("finished", "idle")


@each_agent
def test_a_secret_is_masked_before_a_long_text_is_cut(tmp_path, name):
    secret = "sk-" + "s3cret" * 10
    adapter = reader(tmp_path, name, redact=Redactor([secret]))
    lines, _ = recorded(name, "work")
    steps = feed(adapter, [line.replace(b"the greeting", secret.encode() * 999) for line in lines])
    assert "[redacted]" in adapter.message
    assert "s3cret" not in json.dumps([steps, adapter.message])


@each_agent
def test_a_refused_paid_key_is_not_blamed_on_the_login(tmp_path, name):
    ending = replay(tmp_path, name, "unauthorized", key_env="MINE")[2]
    assert (ending.fault, ending.fix) == ("logged_out", None)
    assert "The key in MINE was refused" in ending.detail


@pytest.mark.parametrize(
    ("status", "text", "fault"),
    [
        (None, "Not logged in · Please run /login (no_credential)", "logged_out"),
        (
            None,
            "Your refresh token was already used. Please log out and sign in again.",
            "logged_out",
        ),
        (400, "Credit balance is too low (billing_error)", "usage_limit"),
        (None, "Quota exceeded. Check your plan and billing details.", "usage_limit"),
        (None, "exceeded retry limit, last status: 429 Too Many Requests", "outage"),
        (529, "Overloaded", "outage"),
        (503, "The quota service is down", "outage"),
        (None, "Unable to connect to API (connection_failed)", "outage"),
        (404, "There is no model named opsu", "cannot_start"),
        (400, "Prompt is too long", None),
    ],
)
def test_errors_are_told_apart_by_status_and_wording(status, text, fault):
    assert provider_error("codex", status, text, None).fault == fault


@pytest.mark.parametrize(
    ("now", "text", "reset"),
    [
        ("2030-06-03 14:00", "or try again at 6:50 PM.", "2030-06-03 18:51"),
        ("2030-06-03 23:50", "or try again at 12:10 AM.", "2030-06-04 00:11"),
        ("2030-06-03 14:00", "Try again at Jun 6th, 2030 3:54 AM.", "2030-06-06 03:55"),
        ("2030-06-03 14:00", "429 retry-after-ms=3600000", "2030-06-03 15:00"),
        ("2030-06-03 14:00", "try again at Foo 6th, 2030 3:54 AM.", None),
    ],
)
def test_a_reset_is_read_in_the_hosts_own_time(now, text, reset):
    def moment(text):
        return text and time.mktime(time.strptime(text, "%Y-%m-%d %H:%M"))

    assert reset_time(text, moment(now)) == moment(reset)


def test_the_recordings_name_no_real_folder():
    texts = [file.read_text() for file in STREAMS.iterdir()]
    assert len(texts) == len(TRAITS) * len(SCENARIOS)
    assert not [root for root in ("/tmp/", "/var/", '"/home/', "/root/") if root in "".join(texts)]
