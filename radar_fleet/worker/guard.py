"""The pre-tool hook that refuses a force-push, for all four agents.

It is a courtesy that tells the agent why. The real guard is a tree with no remote or credentials.
"""

import json
import re
import shlex

REASON = (
    "radar refuses force-pushes: they discard commits that others rely on. "
    "Add a new commit instead; radar lands verified work itself."
)

_HEREDOC = re.compile(r"^(.*)<<-?\s*['\"]?(\w+)['\"]?(.*)\n(?s:(.*?))^\s*\2$", re.M)
_SHELL = re.compile(r"(\S*/)?(ba|da|z|k|fi)?sh|eval|ssh")
_SEPARATORS = ";&|()`\n"
_QUOTED = re.compile(r"""'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|\\(.)""", re.S)
_WORD = re.compile(
    rf"""[{_SEPARATORS}]|(?:[^\s{_SEPARATORS}'"\\]+|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"|\\.)+""", re.S
)
_PUSH = re.compile(r"""\bpush['"]?[\s\\]""")
_PRINTERS = ("echo", "printf", "grep", "rg", "man")
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_FORCE = re.compile(r"--force(-w.*)?|--mirror|-[46dnquv]*f\w*|\+.+")


def hook(event: bytes) -> tuple[str, str | None]:
    """For one hook event: what to print, and the command that was refused, if one was."""
    try:
        data = json.loads(event.decode(errors="replace"))
        given = data["tool_input"]
        # In a program, a command may be a string or a list of words.
        code = re.sub(r"[\"',\[\]]", " ", str(given.get("code", "")))
        command = given.get("command") or given.get("cmd") or code
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return "", None
    command = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
    if not is_force_push(command):
        return "", None
    if data.get("hook_event_name") != "PreToolUse":  # Hermes, and the extension for OMP
        return json.dumps({"decision": "block", "reason": REASON}), command
    denial = {"permissionDecision": "deny", "permissionDecisionReason": REASON}
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}), command


def is_force_push(script: str) -> bool:
    if not _PUSH.search(script):
        return False
    script = _HEREDOC.sub(_without_text, script.replace("\\\n", ""))
    return any(_forces(words) for words in _commands(script))


def _without_text(heredoc: re.Match[str]) -> str:
    """A here-document is only text, unless a shell reads it."""
    line = f"{heredoc[1]} {heredoc[3]}"
    return f"{line}\n{heredoc[4]}" if any(map(_SHELL.fullmatch, line.split())) else line


def _commands(script: str) -> list[list[str]]:
    script = re.sub(r"(?m)(^|\s)#[^\n\"']*$|^\s*#.*$", "", script)
    commands: list[list[str]] = [[]]
    for word in _WORD.findall(script):
        if word in _SEPARATORS:
            commands.append([])
        else:
            commands[-1].append(_QUOTED.sub(_unquoted, word))
    return [command for command in commands if command]


def _unquoted(quoted: re.Match[str]) -> str:
    return quoted[1] or quoted[3] or (quoted[2] or "").replace('\\"', '"')


def _forces(words: list[str]) -> bool:
    if any(is_force_push(word.partition("$(")[2]) for word in words):
        return True
    if words[0] in _PRINTERS:
        return False
    for at, word in enumerate(words):
        rest = words[at + 1 :]
        if word.rpartition("/")[2] == "git":
            while rest and rest[0].startswith("-"):
                rest = rest[2 if rest[0] in _GIT_OPTIONS_WITH_VALUE else 1 :]
            return rest[:1] == ["push"] and any(map(_FORCE.fullmatch, rest[1:]))
        if _SHELL.fullmatch(word) and any(map(is_force_push, rest)):
            return True
    return False
