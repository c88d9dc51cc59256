"""Paid keys, budgets and secrets, through the real loop."""

import pytest

from radar_fleet.system.secrets import secrets_in_files
from tests.agents.stand_ins import StandIn, lines, outcomes, pauses, replay
from tests.support.repos import commit, git

KEY = "sk-ant-dummy-0123456789"
WORK = "touch $RADAR_TASK.txt"


def api(budget, provider="anthropic"):
    return {"provider": provider, "key_env": "ANTHROPIC_API_KEY", "budget_usd": budget}


def files_that_hold(fleet, secret):
    folders = (fleet.home, fleet.root / "user")
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return [str(f) for f in files if f.name != "config.toml" and secret.encode() in f.read_bytes()]


def test_a_paid_key_in_the_users_shell_does_not_reach_the_agent(fleet):
    claude = StandIn(fleet, "claude", f"{WORK}; {replay('claude-work')}")
    fleet.env.update(ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY, GITHUB_TOKEN=KEY)
    fleet.new("Make the file.", "test -f T1.txt")
    fleet.run()
    assert KEY not in claude.saw(1, "environment")
    assert fleet.sql("SELECT input_tokens, output_tokens, cost_usd FROM attempts") == [
        (3000, 300, 0.018)
    ]


def test_no_attempt_starts_once_the_budget_is_spent_until_it_is_raised(fleet):
    script = f"{WORK}; {replay('claude-work')}"
    claude = StandIn(fleet, "claude", script, api=api(0.04), max_parallel=1)
    fleet.env["ANTHROPIC_API_KEY"] = KEY
    for number in (1, 2, 3):
        fleet.new("Make the file.", f"test -f T{number}.txt")
    assert "budget of $0.04 is spent" in fleet.run(code=3).stdout
    fleet.radar("go")
    fleet.run(code=3)
    assert (claude.launches, fleet.state("T3")) == (2, "open")
    assert f"ANTHROPIC_API_KEY={KEY}" in claude.saw(1, "environment")
    assert "--max-budget-usd=0.022" in claude.saw(2, "arguments")
    fleet.configure(agents={"claude": {"api": api(1)}})
    fleet.radar("go")
    fleet.run()
    assert fleet.state("T3") == "done"


def test_at_the_budget_a_running_attempt_is_saved_and_parked(fleet):
    StandIn(fleet, "omp", f"touch half.txt; {lines('omp-work', '1,30p')}; sleep 600", api=api(0.02))
    fleet.env["ANTHROPIC_API_KEY"] = KEY
    fleet.new("Make the file.", "test -f T1.txt")
    fleet.run(code=3)
    assert fleet.state("T1") == "parked"
    # Its keeper and the coordinator both watch the budget, and either may be first.
    assert outcomes(fleet) in ([("omp", "budget", 0)], [("omp", "stopped", 0)])
    assert pauses(fleet) == [("omp", "", "budget")]
    assert "half.txt" in git(fleet.store, "ls-tree", fleet.show("T1")["history"][0]["commit"])


@pytest.mark.parametrize("name", ["codex", "hermes"])
def test_a_budget_that_cannot_be_measured_is_refused_at_the_start(fleet, name):
    agent = StandIn(fleet, name, WORK)
    fleet.new("Make the file.", "test -f T1.txt")
    fleet.configure(agents={name: {"api": api(5)}})
    assert "does not report what it spends" in fleet.run(code=1).stderr
    assert agent.launches == 0


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf"), "20"])
def test_a_budget_must_be_a_positive_amount(fleet, budget):
    fleet.configure(agents={"claude": {"api": api(budget)}})
    assert "budget_usd" in fleet.run(code=1).stderr


def test_secrets_that_an_agent_or_a_check_prints_are_stored_and_shown_nowhere(fleet):
    token = "dummy-token-9876543210"
    fleet.env.update(ANTHROPIC_API_KEY=KEY, SERVICE_TOKEN=token)
    fleet.project(pass_env=["SERVICE_TOKEN"])
    both = "$SERVICE_TOKEN $ANTHROPIC_API_KEY"
    tell = f'env; env >&2; radar note "{both}"; radar claim "{both}"'
    say = f"""{lines("claude-work")} | sed "s/the greeting/{both}/" """
    scripts = (f"touch wrong.txt; {tell}; {say}", f"{WORK}; {say}")
    claude = StandIn(fleet, "claude", *scripts, api=api(5))
    fleet.new("Make the file.", 'echo "token $SERVICE_TOKEN" && test -f T1.txt')
    shown = [fleet.run().stdout, claude.saw(1, "arguments"), claude.saw(2, "brief")]
    for command in (("logs", "T1"), ("logs", "T1", "--raw"), ("task", "show", "T1"), ("report",)):
        shown.append(fleet.radar(*command).stdout)
    assert "token [redacted]" in claude.saw(2, "brief")
    for secret in (KEY, token):
        assert secret in claude.saw(1, "environment")
        assert [text for text in shown if secret in text] == []
        assert files_that_hold(fleet, secret) == []


def test_a_copied_file_or_a_login_that_an_agent_prints_is_masked_too(fleet):
    password, login = "dummy-password-42", "sk-ant-oat01-" + "dummy" * 8
    commit(fleet.repo, {".gitignore": ".env\n"})
    (fleet.repo / ".env").write_text(f"DB_PASSWORD={password}\n")
    (fleet.root / "login").write_text(f"logged in with {login}\n")
    fleet.project(copy=[".env"])
    fleet.agent("curious", f"{WORK}; cat .env {fleet.root}/login")
    fleet.new("Make the file.", "test -f T1.txt")
    fleet.run()
    log = fleet.radar("logs", "T1", "--raw").stdout
    assert "DB_PASSWORD=[redacted]\nlogged in with [redacted]" in log
    assert files_that_hold(fleet, login) == []
    assert password not in str(fleet.show("T1"))


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfAPI_KEY=dummy-value\r\n\r\nPORT=12345678\r\n",
        b"export api_key = 'dummy-value'  # for tests",
        b"API_KEY=dummy-value # for tests",
        b'{\n  "apiKey": "dummy-value",\n  "name": "not secret"\n}',
        b"database:\n  - password: dummy-value\n",
        b"URL=postgres://shop:dummy-value@localhost/shop",
    ],
)
def test_secrets_are_found_in_settings_as_people_write_them(text):
    assert secrets_in_files([text]) == ["dummy-value"]
