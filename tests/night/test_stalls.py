"""Silence leads to an inspection, and only a deadline or a person ends an agent."""

import json
import signal

import pytest

from radar_fleet.worker import inspection
from radar_fleet.worker.layout import Layout, read_record
from tests.agents.stand_ins import StandIn
from tests.night.stage import (
    Cue,
    column,
    dispatch,
    heartbeats,
    history,
    is_gone,
    on_hosts,
    on_local,
    on_main,
    saved,
    task,
)


def stalls(fleet):
    rows = fleet.sql("SELECT data FROM events WHERE kind = 'stall' ORDER BY id")
    return [json.loads(data)["record"] for (data,) in rows]


def says(*events):
    return "; ".join(f"echo '{json.dumps(event)}'" for event in events)


def test_a_silent_agent_in_a_long_build_is_inspected_and_left_alone(fleet):
    on_local(fleet, stall_after="1s", lease="3s")
    fleet.configure(agents={"doer": None})
    built = fleet.root / "built"
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make world"}}
    begins = says(
        {"type": "system", "subtype": "init", "session_id": "s", "model": "m"},
        {"type": "assistant", "message": {"content": [call]}},
    )
    build = f"echo part > world.o; bash -c 'until [ -e {built} ]; do :; done' compiler"
    ends = says({"type": "result", "subtype": "success", "is_error": False, "result": "Built."})
    StandIn(fleet, "claude", f"{begins}; {build}; touch done; {ends}")
    fleet.new("Build", "test -f done")
    run = fleet.start("run")

    (reported,) = fleet.wait(lambda: stalls(fleet))
    heartbeats(fleet, 3)
    seen = fleet.json("inspect", "T1")
    page = fleet.radar("inspect", "T1").stdout
    built.touch()

    for record in (reported, seen):
        evidence = record["evidence"]
        assert (record["verdict"], record["endpoint"]) == ("busy", "alive")
        assert record["restart_authorized"] is False
        assert record["incarnation"] == column(fleet, "incarnation")
        assert "make world" in evidence["open_tool"]
        assert evidence["recent_writes"][0]["path"] == "world.o"
        assert evidence["quiet"] >= 1
        (compiler,) = (each for each in evidence["processes"] if "compiler" in each["command"])
        assert 0 < compiler["cpu_percent"] <= evidence["cpu_percent"]
    assert all(word in page for word in ("busy", "make world", "world.o", "radar recover T1"))
    assert run.wait() == 0
    assert (history(fleet), len(stalls(fleet))) == (["passed"], 1)


def test_a_hung_agent_is_reported_once_for_each_incarnation_and_ended_by_recover(fleet):
    on_local(fleet, stall_after="1s", lease="3s")
    cue = Cue(fleet)
    task(fleet, f"echo half >> draft; echo 'waiting for a lock'; {cue}; touch done")
    run = fleet.start("run")
    fleet.wait(lambda: stalls(fleet))
    hung = cue.agent()
    heartbeats(fleet, 5)

    (record,) = stalls(fleet)
    assert (record["verdict"], record["endpoint"]) == ("unknown", "alive")
    assert record["evidence"]["last_output"] == "waiting for a lock\n"
    assert record["evidence"]["open_tool"] is None
    assert "radar recover T1" in record["next_action"]
    assert "radar inspect T1" in fleet.radar("status", code=None).stdout
    assert not is_gone(hung)

    fleet.radar("recover", "T1")
    assert is_gone(hung)
    assert saved(fleet, "T1.1", "draft") == "half"
    fleet.wait(lambda: len(stalls(fleet)) == 2)
    cue.give()
    assert run.wait() == 0
    assert history(fleet) == ["stopped", "passed"]
    assert on_main(fleet, "draft") == "half\nhalf"
    assert len({record["incarnation"] for record in stalls(fleet)}) == 2
    ((who, old),) = fleet.sql("SELECT who, old FROM changes WHERE kind = 'recover'")
    assert who and old == "T1.1"
    assert "no attempt to recover" in fleet.radar("recover", "T1", code=1).stderr
    assert "It has ended" in fleet.json("inspect", "T1")["next_action"]


def test_the_deadline_ends_hung_and_looping_agents_with_no_coordinator(fleet):
    on_local(fleet, deadline="2s")
    cue = Cue(fleet)
    task(fleet, f"trap '' TERM; echo hung > draft; {cue}")
    task(fleet, "echo looping > draft; while sleep 0.1; do echo trying again; done")
    dispatch(fleet, "T1", "T2")
    cue.reached()
    fleet.wait(lambda: not fleet.processes())

    fleet.radar("collect")
    assert (history(fleet, "T1"), history(fleet, "T2")) == (["deadline"], ["deadline"])
    assert (saved(fleet, "T1.1", "draft"), saved(fleet, "T2.1", "draft")) == ("hung", "looping")


def test_what_cannot_be_seen_is_unknown_and_looking_changes_nothing(fleet, sshd):
    host = sshd.start()
    on_hosts(fleet, host, lease="1s")
    cue = Cue(fleet)
    task(fleet, f"{cue}; touch done")
    fleet.radar("dispatch", "T1")
    cue.reached()
    everything = "SELECT *, (SELECT count(*) FROM events) FROM attempts"
    before = fleet.sql(everything)

    def look():
        record = fleet.json("inspect", "T1")
        return record["verdict"], record["source"]

    host.stop()
    assert look() == ("unknown", "host unreachable")
    assert "unknown" in fleet.radar("inspect", "T1").stdout
    host.start()

    keeper = cue.agent().parent()
    keeper.send_signal(signal.SIGSTOP)
    fleet.wait(lambda: look() == ("unknown", "stale record"))
    (state,) = host.dir.glob("fleets/*/live/T1.1/state")
    state.write_text("torn")
    assert look() == ("unknown", "no record")
    keeper.send_signal(signal.SIGCONT)
    assert fleet.json("inspect", "T1")["queue"]["behind"] > 0
    fleet.radar("status", code=None)

    assert fleet.sql(everything) == before
    cue.give()
    fleet.run()
    assert history(fleet) == ["passed"]


@pytest.mark.full
def test_an_inspection_of_two_thousand_processes_stays_inside_its_bounds(fleet, monkeypatch):
    on_local(fleet)
    cue = Cue(fleet)
    crowd = "for n in {1..2000}; do sleep 600 & done"
    litter = "mkdir junk; echo junk > .gitignore; (cd junk; seq 30000 | xargs touch)"
    task(fleet, f"{litter}; {crowd}; {cue}; touch done")
    fleet.radar("dispatch", "T1")
    cue.reached()

    evidence = fleet.json("inspect", "T1")["evidence"]
    print(f"inspected in {evidence['seconds']} s")
    assert evidence["process_count"] > 2000
    assert len(evidence["processes"]) <= inspection.MOST_PROCESSES
    assert len(evidence["recent_writes"]) <= 10

    (folder,) = fleet.root.glob("host/fleets/*/live/T1.1")
    layout = Layout({"dir": str(fleet.root / "host"), "fleet": folder.parents[1].name})
    monkeypatch.setattr(inspection, "MOST_SECONDS", 60)
    unhurried = inspection.recovery_record(layout, read_record(folder), 0)["evidence"]
    assert inspection.MOST_PROCESSES - 2 <= len(unhurried["processes"]) <= inspection.MOST_PROCESSES
    monkeypatch.setattr(inspection, "MOST_SECONDS", 0)
    late = inspection.recovery_record(layout, read_record(folder), 0)["evidence"]
    assert (late["processes"], late["cpu_percent"], late["recent_writes"]) == ([], None, [])

    cue.give()
    fleet.run()
    assert history(fleet) == ["passed"]
    fleet.wait(lambda: not fleet.processes())
