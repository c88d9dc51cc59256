"""The hook that refuses force-pushes."""

import json
import random

import pytest

from radar_fleet.worker.guard import REASON, hook, is_force_push


@pytest.mark.parametrize(
    "script",
    [
        "git push --force",
        "git push -uf origin main",
        "git push origin main --force-with-lease=main:abc",
        "git push origin +HEAD:main",
        "git push --mirror backup",
        "cd sub && /usr/bin/git -C .. -c a=b push -f",
        "make test\ngit push \\\n  --force",
        "GIT_TRACE=1 timeout 5 git push -f",
        "bash -lc 'git commit -m x; git push -f'",
        'echo "$(git push -f)"',
        "sh <<EOF\ngit push -f\nEOF",
        "echo it's; git push -f",
    ],
)
def test_a_force_push_is_recognised(script):
    assert is_force_push(script)


@pytest.mark.parametrize(
    "script",
    [
        "git push origin fix-f",
        "git push --follow-tags",
        "git push && rm -f log",
        "git stash push -f",
        "git commit -m 'never git push --force'",
        "echo git push -f",
        "grep -r 'git push -f' docs",
        "cat > notes.md <<'EOF'\ngit push --force\nEOF",
        "ls # git push -f",
    ],
)
def test_other_commands_and_mere_mentions_pass(script):
    assert not is_force_push(script)


def test_each_agent_is_refused_in_its_own_words():
    given = {"tool_input": {"command": "git push -f"}}
    reply, refused = hook(json.dumps({**given, "hook_event_name": "PreToolUse"}).encode())
    assert json.loads(reply)["hookSpecificOutput"]["permissionDecisionReason"] == REASON
    assert refused == "git push -f"
    reply, _ = hook(json.dumps({**given, "hook_event_name": "pre_tool_call"}).encode())
    assert json.loads(reply) == {"decision": "block", "reason": REASON}


@pytest.mark.parametrize("event", [b"", b"\xff", b"[]", b'{"tool_input": null}'])
def test_an_event_of_another_shape_passes(event):
    assert hook(event) == ("", None)


def test_no_script_without_a_forcing_flag_is_refused_or_breaks_the_guard():
    chance = random.Random(1)
    words = ["git", "push", "sh", "-c", "-C", "'", '"', "$(", ")", "<<E", "E", "\n", "\\", "#", ";"]
    for _ in range(2000):
        assert not is_force_push(" ".join(chance.choices(words, k=12)))
