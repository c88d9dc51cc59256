"""A failure of the keeper's own can be read afterwards."""

from radar_fleet.worker.journal import seal
from tests.agents.stand_ins import StandIn, outcomes

SECRET = "dummy-secret-4f1c9a7e2b"


def test_a_keepers_traceback_is_in_the_log_without_secrets(fleet):
    in_the_way = fleet.root / SECRET
    in_the_way.touch()
    StandIn(fleet, "claude", "true", env={"CLAUDE_CONFIG_DIR": str(in_the_way)})
    fleet.project(env={"API_TOKEN": SECRET})
    fleet.new("Make the file.", "test -e made")
    fleet.run(code=3)
    log = fleet.radar("logs", "T1").stdout
    assert "Traceback (most recent call last)" in log and "keeper.py" in log
    assert "FileExistsError" in log and "[redacted]" in log and SECRET not in log
    assert outcomes(fleet) == [("claude", "cannot_start", 0)]


def test_a_failure_to_end_a_dead_keepers_attempt_is_logged_once_and_tried_again(fleet):
    fleet.agent("doer", f"test -e {fleet.root}/go && touch made || exec sleep 600")
    fleet.new("Make the file.", "test -e made")
    fleet.radar("dispatch", "T1")
    (ready,) = fleet.wait(lambda: list(fleet.root.glob("**/live/T1.1/ready")))
    fleet.close()
    fleet.wait(lambda: not fleet.processes())
    ready.with_name("state").write_bytes(seal({"agent": None}))
    (fleet.root / "go").touch()
    run = fleet.start("run")
    fleet.wait(lambda: "KeyError" in fleet.radar("logs", "T1").stdout)
    ready.with_name("state").unlink()
    assert run.wait(60) == 0
    assert fleet.radar("logs", "T1", "--attempt", "1").stdout.count("KeyError") == 1
    assert outcomes(fleet) == [("doer", "host_lost", 0), ("doer", "passed", 0)]
