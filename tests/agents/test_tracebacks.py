"""A failure of the keeper's own can be read afterwards."""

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
