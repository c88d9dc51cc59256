"""What each agent is started with. Stand-ins answer for the programs that an adapter asks."""

import json
import os
import subprocess

import pytest

from radar_fleet.agents.catalog import TRAITS, adapter_for
from radar_fleet.agents.environment import agent_environment
from radar_fleet.errors import RadarError
from tests.agents.direct import make_run, spec
from tests.support.repos import write

WORKS = "#!/bin/sh\n"


def prepare(root, name, programs=None, env=None, **options):
    stand_ins = {name: WORKS, **(programs or {})}
    write(root / "bin", stand_ins)
    run = make_run(root, name, **options)
    run.env.update(env or {})
    adapter = adapter_for(run)
    return adapter, adapter.invocation()


@pytest.mark.parametrize("name", TRAITS)
def test_the_brief_is_never_an_argument_and_a_model_is_never_a_flag(tmp_path, name):
    adapter, call = prepare(tmp_path, name, model="--help")
    assert adapter.run.brief not in json.dumps([call.argv, call.env])
    assert "--model=--help" in call.argv


@pytest.mark.parametrize("name", TRAITS)
def test_a_missing_program_is_named(tmp_path, name):
    with pytest.raises(RadarError, match=f"`{name}` is not on the host's PATH"):
        adapter_for(make_run(tmp_path, name, path=str(tmp_path))).invocation()


def test_a_hermes_whose_help_offers_it_takes_the_brief_on_standard_input(tmp_path):
    newer = "#!/bin/sh\necho '[--query-file PATH] [--oneshot] [--format {text,stream-json}]'\n"
    adapter, call = prepare(tmp_path, "hermes", {"hermes": newer})
    assert {"--query-file=-", "--oneshot"} <= set(call.argv)
    assert "--no-restore-cwd" not in call.argv
    assert call.stdin == adapter.run.brief.encode()


def test_an_administrators_hermes_policy_is_not_displaced(tmp_path):
    write(tmp_path, {"policy/config.yaml": "approvals: {mode: manual}"})
    with pytest.raises(RadarError, match="has a policy in"):
        prepare(tmp_path, "hermes", env={"HERMES_MANAGED_DIR": str(tmp_path / "policy")})


def test_claude_gets_its_key_under_the_name_it_reads_and_the_budget_that_is_left(tmp_path):
    _, call = prepare(tmp_path, "claude", env={"MINE": "sk-1"}, key_env="MINE", budget_usd=1.5)
    assert call.env["ANTHROPIC_API_KEY"] == "sk-1"
    assert "--max-budget-usd=1.5" in call.argv
    assert "sk-1" not in " ".join(call.argv)


@pytest.mark.parametrize("name", ["claude", "omp"])
def test_a_paid_key_that_is_not_set_is_not_replaced_by_the_login(tmp_path, name):
    with pytest.raises(RadarError, match="MINE, which `api` names"):
        prepare(tmp_path, name, key_env="MINE", budget_usd=1.5)


@pytest.mark.parametrize(
    ("config", "usable"),
    [
        ('model_provider = "gateway"\r\n', True),
        ("model_provider='openai-proxy'  # ours", True),
        ('model_provider = "openai"\r\n', False),
        ("model_provider = 'openai'  # the default", False),
        ('# model_provider = "gateway"', False),
        ('model_provider = "x"\n[model_providers.x]\nrequires_openai_auth = true', False),
        ("", False),
    ],
)
def test_codex_needs_no_login_for_a_provider_of_its_own(tmp_path, config, usable):
    write(tmp_path, {"codex": "#!/bin/sh\nexit 1\n", ".codex/config.toml": config})
    env = {"HOME": tmp_path, "PATH": f"{tmp_path}:{os.defpath}"}
    check = subprocess.run(["bash", "-c", TRAITS["codex"].login_check], env=env)
    assert (check.returncode == 0) == usable


HOST = dict.fromkeys(
    [
        "PATH",
        "LANG",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "CODEX_API_KEY",
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "CLAUDE_CODE_USE_BEDROCK",
        "SSH_AUTH_SOCK",
        "GIT_DIR",
        "CLAUDECODE",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    "value",
)
HARMLESS = {"PATH", "LANG", "CLAUDE_CODE_OAUTH_TOKEN"}


def test_an_agent_inherits_its_login_but_no_other_credential():
    assert set(agent_environment(spec("claude"), HOST)) == HARMLESS


def test_only_api_lets_a_paid_key_through():
    project = {"OPENAI_API_KEY": "value", "DATABASE_PASSWORD": "value"}
    unbudgeted = spec("claude", env={"ANTHROPIC_API_KEY": "value"})
    assert set(agent_environment(unbudgeted, HOST, project)) == {*HARMLESS, "DATABASE_PASSWORD"}
    budgeted = spec("claude", key_env="ANTHROPIC_API_KEY")
    assert set(agent_environment(budgeted, HOST)) == {*HARMLESS, "ANTHROPIC_API_KEY"}


def test_a_command_gets_the_keys_that_its_own_env_names():
    mine = spec("mine", command="my-agent", env={"OPENAI_API_KEY": "mine"})
    env = agent_environment(mine, HOST)
    assert (set(env), env["OPENAI_API_KEY"]) == ({*HARMLESS, "OPENAI_API_KEY"}, "mine")
