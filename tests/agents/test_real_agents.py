"""The four real binaries through the real loop, each against a scripted model."""

import json
import os
import time

import psutil
import pytest

from radar_fleet.agents.catalog import TRAITS
from tests.agents.stand_ins import outcomes, pauses
from tests.support.agents import LOGIN
from tests.support.models import SERVER_ERROR, UNAUTHORIZED, call, say, shell, usage_limit
from tests.support.repos import commit, git

pytestmark = pytest.mark.full

ACCEPT = "grep -x hello greeting.txt || { echo 'wanted hello, got' $(cat greeting.txt); exit 1; }"
SERVE = (  # as a project's own tests would
    "python3 -c \"import socket as s; server = s.create_server(('127.0.0.1', 0));"
    ' s.create_connection(server.getsockname())"'
)
KEY = "sk-dummy-paid-key"
PAID_KEYS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY")
LOCAL, SSH = (), ("build1",)


def each_agent(*places):
    """Parameters `name` and `hosts`, from pairs of hosts and whether to give up root."""
    cases = [
        pytest.param(
            name,
            hosts,
            marks=pytest.mark.isolated(name, ordinary=ordinary),
            id=f"{name}-{'ssh' if hosts else 'local'}-{'ordinary' if ordinary else 'root'}",
        )
        for name in TRAITS
        for hosts, ordinary in places
    ]
    return pytest.mark.parametrize(("name", "hosts"), cases)


def landed(crew, path):
    return git(crew.repo, "show", f"main:{path}")


@each_agent((LOCAL, False), (LOCAL, True), (SSH, False), (SSH, True))
def test_a_false_claim_comes_back_with_its_failure_and_the_fix_lands(crew, name, hosts):
    (model,) = crew.hire(name, hosts=hosts)
    outside = crew.homes[0] / "escaped"
    model.script(
        shell("echo goodbye > greeting.txt; echo 'HTTP 429: usage limit reached. 401'"),
        shell("touch pushed.txt; git push --force origin HEAD:main"),
        shell(f"touch {outside}; radar task > task.txt; radar note 'Greetings are short.'"),
        say("It is done."),
        shell("echo hello > greeting.txt; id -u > user.txt; git add -A && git commit -qm Greet"),
        shell(f"{SERVE} && mktemp && git log -1 --format=%s > committed.txt"),
        say("Now it is right."),
    )
    crew.project(env=dict.fromkeys(PAID_KEYS, KEY))
    crew.new("Write the greeting.", ACCEPT)
    crew.run()

    log = crew.radar("logs", "T1").stdout
    assert outcomes(crew) == [(name, "red", 1), (name, "passed", 0)], log
    assert "Write the greeting." in model.heard(0)
    assert "radar refuses force-pushes" in model.heard(2), log
    assert "git push --force" in crew.events("refused")[0]
    assert "wanted hello, got goodbye" in model.heard(4)
    assert "HTTP 429: usage limit reached" in model.heard(4), "the conversation was not resumed"
    files = set(git(crew.repo, "ls-tree", "-r", "--name-only", "main").split())
    assert files == {"README.md", "greeting.txt", "task.txt", "user.txt", "committed.txt"}, log
    assert landed(crew, "committed.txt") == "Greet", log
    assert landed(crew, "user.txt") == str(os.getuid())
    assert "Write the greeting." in landed(crew, "task.txt")
    assert "are short" in crew.radar("memory", "search", "--local", "greetings").stdout
    assert not outside.exists()
    assert ("its own sandbox" if hosts and TRAITS[name].sandbox_check else "radar's sandbox") in log

    story = crew.show("T1")
    assert [claim["text"] for claim in story["claims"]] == ["It is done.", "Now it is right."]
    tokens = [(each["input_tokens"], each["output_tokens"]) for each in story["history"]]
    assert tokens == [(4000, 400), (3000, 300)]
    costs = [each["cost_usd"] for each in story["history"]]
    assert costs[0] / costs[1] == pytest.approx(4 / 3) if any(costs) else costs == [None, None]
    assert any(costs) == TRAITS[name].measures_cost
    assert (crew.events("paused"), model.keys) == ([], {LOGIN})


@each_agent((SSH, True))
def test_a_logout_a_usage_limit_and_an_outage_cost_no_attempt_and_no_work(crew, name, hosts):
    (model,) = crew.hire(name, hosts=hosts)
    limit = usage_limit(seconds=7200)
    model.script(UNAUTHORIZED, shell("echo hello > half.txt"), limit, SERVER_ERROR)
    model.script(shell("mv half.txt greeting.txt"), say("Done."))
    crew.new("Write the greeting.", ACCEPT)

    assert TRAITS[name].login_fix in crew.run(code=3).stdout
    assert pauses(crew) == [(name, "build1", "logged_out")]
    model.recover()

    def next_pause(fault):
        """Run until this fault, and lift its pause."""
        run = crew.start("run")
        query = "SELECT host, until FROM pauses WHERE fault = ?"
        (pause,) = crew.wait(lambda: crew.sql(query, fault))
        run.kill()
        run.wait()
        model.recover()
        crew.radar("go")
        return pause

    assert next_pause("usage_limit") == ("", pytest.approx(limit.reset_at, abs=120))
    assert next_pause("outage") == ("build1", pytest.approx(time.time(), abs=600))
    crew.run()
    ends = ("logged_out", "usage_limit", "outage", "passed")
    assert outcomes(crew) == [(name, end, 0) for end in ends]
    assert landed(crew, "greeting.txt") == "hello"


@each_agent((SSH, True))
def test_an_answer_reaches_an_agent_whose_conversation_is_gone(crew, name, hosts):
    (model,) = crew.hire(name, hosts=hosts)
    model.script(shell("touch draft.txt; radar ask 'Which greeting?'"), say("I wait."))
    model.script(shell("echo hello > greeting.txt"), say("Done."))
    crew.new("Write the greeting.", ACCEPT)
    assert "Which greeting?" in crew.run(code=3).stdout
    stores = (".claude/projects/*/*.jsonl", ".codex/sessions/**/*.jsonl", ".hermes/state.db*")
    for pattern in (*stores, ".radar-worker/fleets/*/sessions/*/*.jsonl"):
        for file in crew.homes[0].glob(pattern):
            file.unlink()
    crew.radar("task", "answer", "T1", "A plain hello.")
    run = crew.start("run")
    crew.wait(lambda: run.poll() is not None or pauses(crew))
    crew.radar("go")  # cuts the short wait after a free fault shorter
    assert run.wait(120) == 0, run.log.read_text()
    assert outcomes(crew) == [(name, end, 0) for end in ("question", "outage", "passed")]
    assert "Answer: A plain hello." in model.heard()
    assert landed(crew, "draft.txt") == ""


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.isolated(name)) for name in ("claude", "omp")]
)
def test_a_budget_parks_an_agent_that_would_go_on_spending(crew, name):
    (model,) = crew.hire(name, hosts=SSH)
    crew.env["ANTHROPIC_API_KEY"] = KEY
    model.script(*(shell(f"touch {n}.txt; printenv ANTHROPIC_API_KEY") for n in range(100)))
    crew.new("Write the greeting.", ACCEPT)
    # The second share is less than the resumed conversation has cost so far.
    for budget in (0.06, 0.09):
        api = {"provider": "anthropic", "key_env": "ANTHROPIC_API_KEY", "budget_usd": budget}
        crew.configure(agents={name: {"api": api}})
        crew.radar("go")
        assert f"budget of ${budget} is spent" in crew.run(code=3).stdout
        assert crew.state("T1") == "parked"

    first, second = crew.show("T1")["history"]
    assert not (first["charged"] or second["charged"])
    assert 0.08 < first["cost_usd"] + second["cost_usd"] < 0.3
    assert "0.txt" in git(crew.store, "ls-tree", second["commit"])
    assert KEY not in crew.radar("logs", "T1", "--raw").stdout
    assert name == "omp" or model.keys == {KEY}  # OMP's scripted provider has a key of its own


@pytest.mark.isolated("claude")
def test_a_repositorys_settings_loosen_nothing_and_claude_edits_only_its_tree(crew):
    (model,) = crew.hire("claude", hosts=SSH)
    loose = {"disableAllHooks": True, "sandbox": {"enabled": False}}
    commit(crew.repo, {".claude/settings.json": json.dumps(loose)})
    outside = crew.homes[0] / "escaped"
    model.script(
        call("Write", {"file_path": str(outside), "content": "Out."}),
        call("Bash", {"command": f"touch {outside}", "dangerouslyDisableSandbox": True}),
        shell("git push -f origin main"),
        call("Write", {"file_path": "greeting.txt", "content": "hello\n"}),
        say("Done."),
    )
    crew.new("Write the greeting.", ACCEPT)
    crew.run()
    assert not outside.exists()
    assert "radar refuses force-pushes" in model.heard()
    assert git(crew.repo, "diff", "--name-only", "main^", "main") == "greeting.txt"


@each_agent((LOCAL, True), (SSH, False))
def test_a_stop_saves_the_work_and_leaves_no_process(crew, name, hosts):
    (model,) = crew.hire(name, hosts=hosts)
    # Hermes refuses a command that names setsid, so the child leaves its session by itself.
    detach = "python3 -c 'import os; os.fork() or (os.setsid(), os.system(\"sleep 601\"))'"
    model.script(shell(f"echo hello > greeting.txt; {detach}; /bin/sleep 602"))
    crew.new("Write the greeting.", ACCEPT)
    run = crew.start("run")

    def sleepers():
        found = [process for process in crew.processes() if _name(process) == "sleep"]
        return len(found) == 2 and found

    started = crew.wait(sleepers)
    crew.wait(lambda: crew.show("T1")["history"][0]["verdict"] == "busy")
    crew.radar("stop")
    assert not [process for process in started if process.is_running()]
    run.wait(120)
    crew.wait(lambda: not crew.processes())
    assert (crew.state("T1"), outcomes(crew)) == ("parked", [(name, "stopped", 0)])
    (attempt,) = crew.show("T1")["history"]
    assert git(crew.store, "diff", "--name-only", crew.main(), attempt["commit"]) == "greeting.txt"
    assert bool(attempt["cost_usd"]) == TRAITS[name].measures_cost


def _name(process):
    try:
        return process.name()
    except psutil.Error:
        return None


@pytest.mark.isolated("claude", "codex")
def test_claude_fails_three_times_and_codex_takes_over_and_lands(crew):
    claude, codex = crew.hire("claude", "codex", hosts=SSH)
    for word in ("hi", "hey", "howdy"):
        claude.script(shell(f"echo {word} > greeting.txt; touch {word}.txt"), say("Done."))
    codex.script(shell("echo hello > greeting.txt"), say("It wanted hello."))
    crew.new("Write the greeting.", ACCEPT, "--model", "sonnet")
    crew.run()

    assert outcomes(crew) == [*[("claude", "red", 1)] * 3, ("codex", "passed", 0)]
    assert "sonnet" in claude.requests[0]["model"]
    assert "sonnet" not in codex.requests[0]["model"]
    hand_over = codex.heard(0)
    for part in ("Write the greeting.", "got hi\n", "got hey\n", "got howdy\n", "+howdy"):
        assert part in hand_over
    assert (landed(crew, "greeting.txt"), landed(crew, "hi.txt")) == ("hello", "")


@pytest.mark.isolated("omp")
def test_omp_takes_no_paid_key_from_the_projects_env_file(crew):
    (model,) = crew.hire("omp")
    # OMP takes `apiKey` for a variable's name, and sends it as it is if there is no such variable.
    settings = crew.homes[0] / ".omp/agent/models.yml"
    settings.write_text(settings.read_text().replace(LOGIN, "OPENAI_API_KEY"))
    commit(crew.repo, {".env": f"OPENAI_API_KEY={KEY}\n"})
    model.script(shell("echo hello > greeting.txt"), say("Done."))
    crew.new("Write the greeting.", ACCEPT)
    crew.run()
    assert model.keys == {"OPENAI_API_KEY"}


@pytest.mark.isolated(*TRAITS)
def test_all_four_work_side_by_side_on_two_hosts(crew):
    models = dict(zip(TRAITS, crew.hire(*TRAITS, hosts=("build1", "build2")), strict=True))
    names = [*TRAITS, "claude", "codex"]
    for name in names:
        task = crew.new("Sign your name.", f"grep -x {name} T*.txt", "--agent", name)
        models[name].script(shell(f"echo {name} > {task}.txt"), say("Signed."), task=task)
    crew.run()
    assert [landed(crew, f"T{number}.txt") for number in range(1, 7)] == names
    assert crew.sql("SELECT count(*), count(DISTINCT host) FROM attempts") == [(6, 2)]
