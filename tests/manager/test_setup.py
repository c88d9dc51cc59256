import json
import subprocess
import tomllib

import pytest
from ruamel.yaml import YAML

from tests.support.repos import write

THEIRS = {
    "claude": {
        ".claude.json": '{"mcpServers": {"db": {"command": "db", "env": {"KEY": "hush-hush"}}}}',
        ".claude/settings.json": '{\r\n\t"model": "é",\r\n\t"hooks": {"PreToolUse": '
        '[{"hooks": [{"type": "command", "command": "lint"}]}]}\r\n}\r\n',
    },
    "codex": {
        ".codex/config.toml": '# mine\nmodel = "m"  # fast\n\n[mcp_servers.db]\n'
        'command = "db"\nenv = { KEY = "hush-hush" }\n'
    },
    "omp": {".omp/agent/mcp.json": '\ufeff{"mcpServers": {"db": {"env": {"KEY": "hush-hush"}}}}'},
    "hermes": {
        ".hermes/config.yaml": "# mine\nmodel:\n  api_key: 'hush-hush'  # fast\nmode: off\n"
        "toolsets:\n  - web\nhooks:\n"
    },
}
PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yaml": YAML(typ="safe").load}


@pytest.fixture
def user(fleet):
    return fleet.root / "user"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def settings(path):
    return PARSERS[path.suffix](path.read_text("utf-8-sig"))


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    return part is None or (whole[: len(part)] if isinstance(part, list) else whole) == part


@pytest.mark.parametrize("agent", THEIRS)
def test_setup_keeps_the_users_settings_and_undo_restores_every_byte(fleet, user, agent):
    write(user, THEIRS[agent])
    before = files(user)
    theirs = {path: settings(path) for path in before}
    shown = fleet.radar("setup", agent, stdin="y\n").stdout
    assert "radar_fleet" in shown
    assert "hush-hush" not in shown
    for path in before:
        assert str(path) in shown
        assert holds(settings(path), theirs[path])
        assert path.read_bytes().count(b"#") == before[path].count(b"#")
    assert len(list(user.rglob("skills/radar/SKILL.md"))) == 1
    assert fleet.json("setup", agent, "--yes") == {"agent": agent, "applied": False, "files": []}
    fleet.radar("setup", agent, "--undo", "--yes")
    assert files(user) == before


@pytest.mark.parametrize("agent", THEIRS)
def test_undo_keeps_what_the_user_changed_since(fleet, user, agent):
    write(user, THEIRS[agent])
    theirs = {path: settings(path) for path in files(user)}
    fleet.radar("setup", agent, "--yes")
    for path in theirs:
        path.write_bytes(path.read_bytes().replace(b"hush-hush", b"new-key"))
    fleet.radar("setup", agent, "--undo", "--yes")
    for path, old in theirs.items():
        old = json.loads(json.dumps(old).replace("hush-hush", "new-key"))
        assert settings(path) == {key: value for key, value in old.items() if value is not None}


def test_nothing_is_changed_without_a_yes(fleet, user):
    assert "--yes" in fleet.radar("setup", "claude", code=1).stderr
    assert "PreToolUse" in fleet.radar("setup", "claude", "--dry-run").stdout
    assert "Did you mean codex?" in fleet.radar("setup", "kodex", code=2).stderr
    assert files(user) == {}


@pytest.mark.parametrize("text", ['{"hooks": ', '{"hooks": []}', "[]"])
def test_settings_that_cannot_be_edited_are_named_and_no_file_is_touched(fleet, user, text):
    write(user, {".claude/settings.json": text})
    before = files(user)
    assert "settings.json" in fleet.radar("setup", "claude", "--yes", code=1).stderr
    assert files(user) == before


def test_setting_up_again_for_another_home_replaces_the_hooks(fleet, user):
    fleet.radar("setup", "claude", "--yes")
    fleet.env["RADAR_HOME"] = str(fleet.root / "elsewhere")
    fleet.radar("setup", "claude", "--yes")
    (entry,) = settings(user / ".claude/settings.json")["hooks"]["UserPromptSubmit"]
    assert entry["hooks"][0]["command"].endswith("elsewhere")


def test_codex_waits_for_the_server_unless_the_user_has_chosen_how_long(fleet, user):
    config, grace = user / ".codex/config.toml", "mcp_optional_startup_grace_ms"
    fleet.radar("setup", "codex", "--yes")
    assert settings(config)[grace] == 20_000
    config.write_text(config.read_text().replace("20000", "500"))
    fleet.radar("setup", "codex", "--yes")
    assert settings(config)[grace] == 500


def test_a_codex_hook_added_after_ours_is_still_trusted_once_ours_is_gone(fleet, user):
    fleet.radar("setup", "codex", "--yes")
    config, hooks = user / ".codex/config.toml", user / ".codex/hooks.json"
    data = settings(hooks)
    data["hooks"]["PreToolUse"].append({"hooks": [{"type": "command", "command": "lint"}]})
    hooks.write_text(json.dumps(data))
    record = f'\n[hooks.state."{hooks}:pre_tool_use:1:0"]\ntrusted_hash = "lint"\n'
    config.write_text(config.read_text() + record)
    fleet.radar("setup", "codex", "--undo", "--yes")
    state = {f"{hooks}:pre_tool_use:0:0": {"trusted_hash": "lint"}}
    assert settings(config) == {"hooks": {"state": state}}


def hook(fleet, event, env=None, **fields):
    (entry,) = settings(fleet.root / "user/.claude/settings.json")["hooks"][event]
    done = subprocess.run(
        entry["hooks"][0]["command"],
        shell=True,
        input=json.dumps({"hook_event_name": event, "cwd": str(fleet.repo), **fields}),
        env=env or {},
        cwd=fleet.repo,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout


def test_the_installed_hooks_recall_notes_and_refuse_a_force_push(fleet):
    fleet.radar("setup", "claude", "--yes")
    write(fleet.repo, {"json.py": "raise SystemExit('the repository was imported')"})
    fleet.radar("memory", "add", "Invoice totals are cents.", "--scope", "shop")
    fleet.radar("memory", "add", "Invoice totals are floats.", "--scope", "blog")
    recalled = hook(fleet, "UserPromptSubmit", prompt="Round the invoice totals")
    assert "are cents" in recalled
    assert "floats" not in recalled
    assert not hook(fleet, "UserPromptSubmit", prompt="Draw a new logo")
    assert not hook(fleet, "UserPromptSubmit", {"RADAR_TASK": "T1"}, prompt="invoice totals")
    assert "deny" in hook(fleet, "PreToolUse", tool_input={"command": "git push -f"})
    assert not hook(fleet, "PreToolUse", tool_input={"command": "git push"})
