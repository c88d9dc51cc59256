"""A run's look at whether an agent is logged in again."""

from tests.agents.stand_ins import StandIn, replay


def test_the_login_check_runs_in_the_agents_sandbox_and_with_its_environment(fleet):
    """An agent can write to its state folder, and its program may run what it finds there."""
    StandIn(fleet, "codex", replay("codex-unauthorized"), env={"ACCOUNT": "second"})
    program, seen = fleet.root / "agents/codex", fleet.root / "seen"
    look = f'[ $1 = login ] && echo "$ACCOUNT" $(ls {fleet.home}) >> {seen}\ncase $1 in'
    program.write_text(program.read_text().replace("case $1 in", look))
    seen.touch()
    fleet.configure(lease="6s")
    fleet.new("Make the file.", "test -f made")
    fleet.start("run", "--watch")
    saw = fleet.wait(seen.read_text)
    assert saw.startswith("second") and "registry.db" not in saw
