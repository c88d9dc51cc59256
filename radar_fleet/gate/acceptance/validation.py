"""Checking an acceptance command when its task opens, without running it."""

import functools
import os
import posixpath
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from radar_fleet.config import Project
from radar_fleet.environment.provision import ENVIRONMENTS, activate, infer_setup
from radar_fleet.errors import Refused, UsageError
from radar_fleet.gate.acceptance import can_fail, layouts, shell
from radar_fleet.gate.acceptance.shell import Word
from radar_fleet.model import COMMAND_LIMIT, TRUNK
from radar_fleet.repo.globs import matcher
from radar_fleet.system.git import Git

_EXAMPLE = "Give a command that fails now and passes once the work is done, such as `pytest -q`."

_BUILT_IN = re.compile(
    r"[.:\[]|alias|bg|bind|break|builtin|caller|cd|command|comp(gen|lete|opt)|continue|coproc"
    r"|declare|dirs|disown|echo|enable|eval|exec|exit|export|false|fc|fg|getopts|hash|help|history"
    r"|jobs|kill|let|local|logout|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|set"
    r"|shift|shopt|source|suspend|test|time|times|trap|true|type|typeset|ulimit|umask|unalias"
    r"|unset|wait"
)
_STAND_IN_PROGRAM = re.compile(r"todo:?|tbd|fixme|xxx+|n/a|none|\?+|your[-_].*", re.IGNORECASE)
_STAND_IN = re.compile(
    r"(?<![<\w])<[A-Za-z]([\w ./-]*[A-Za-z_])?>(?=[\s./:;]|$)"
    r"|(?<!\S)(…|/?path/to/\S+|\{\{ *\w+ *\}\})(?!\S)"
)
_QUOTED = ("string", "raw_string", "ansi_c_string", "heredoc_body", "comment", "test_command")
# After any of these, there is no telling which programs can be found.
_CHANGES_PATH = re.compile(r"\bPATH\+?=|(^|[\s;&|(])(source|\.|eval|alias|hash) |\binstall\b")


def check_command(
    command: str, project: Project, may_change: Sequence[str] = (), pinned: Sequence[str] = ()
) -> list[str]:
    """Warnings about a command that can serve as evidence. Any other is refused."""
    if not command.strip():
        raise UsageError("The acceptance command is empty.", _EXAMPLE)
    if len(command) > COMMAND_LIMIT:
        cause = f"The acceptance command is over the limit of {COMMAND_LIMIT:,} characters."
        raise UsageError(cause, "Commit it as a script, and name that.")
    if "\0" in command:
        raise UsageError("The acceptance command holds a NUL character.", "Take it out.")
    if re.search(r"\r$", command, re.MULTILINE):
        cause = "The acceptance command has Windows line ends, which bash reads as part of a word."
        raise UsageError(cause, "Take out the carriage returns.")
    commands = list(_simple_commands(command))
    _check_placeholders(command, commands)
    _check_syntax(command)
    if not can_fail.can_fail(command):
        fix = "Take out what hides its status, such as `|| true` or a last `echo`."
        if re.search(r"[^|]\|[^|]", command):
            fix = "A pipe has its last command's status: drop it, or start with `set -o pipefail;`."
        cause = "The acceptance command cannot fail, so it would prove nothing."
        raise Refused(cause, fix if len(commands) > 1 else _EXAMPLE)
    warnings = []
    for program in _missing_programs(command, commands, project, may_change, pinned):
        cause = f"The acceptance command runs {program!r}, which is not"
        if "/" in program:
            fix = f"If the agent is to write it, pass --may-change {shlex.quote(program)}."
            raise Refused(f"{cause} there.", f"Check the path. {fix.replace(' ./', ' ')}")
        if not _has_setup(project):
            fix = "Check the spelling, install it, or give the project a `setup` that does."
            raise Refused(f"{cause} on PATH or in the project's environment.", fix)
        warnings.append(f"{cause} installed yet. The project's setup has to provide it.")
    return warnings + _uncommitted(commands, project, pinned)


def _simple_commands(script: str) -> Iterator[Sequence[Word]]:
    for node in shell.walk(shell.parse(script)):
        if node.type == "command" and (words := shell.unwrap(shell.words(node))):
            yield words
            if inline := shell.inline_script(words):
                yield from _simple_commands(inline[1])


def _check_placeholders(script: str, commands: Sequence[Sequence[Word]]) -> None:
    bare = bytearray(script.encode(errors="replace"))
    for node in shell.walk(shell.parse(script)):
        if node.type in _QUOTED:
            bare[node.start_byte : node.end_byte] = b"'" * (node.end_byte - node.start_byte)
    found = [match[0] for match in _STAND_IN.finditer(bare.decode(errors="replace"))]
    if commands and (first := commands[0][0]):
        is_stand_in = first == "..." or _STAND_IN_PROGRAM.fullmatch(first)
        found += [first] if is_stand_in and not shutil.which(first) else []
    if found:
        raise Refused(f"The acceptance command holds the placeholder {found[0]}.", _EXAMPLE)


def _check_syntax(script: str) -> None:
    options = ["-O", "extglob"] if "extglob" in script else []
    read = subprocess.run(
        [shutil.which("bash") or "bash", *options, "-n"],
        input=script.encode(errors="replace"),
        capture_output=True,
        env={},
    )
    if read.returncode:
        said = read.stderr.decode(errors="replace").partition("\n")[0].partition(": ")[2]
        cause = f"The acceptance command is not valid bash: {said}."
        raise Refused(cause, "Check its quotes and brackets.")


def _missing_programs(
    script: str,
    commands: Sequence[Sequence[Word]],
    project: Project,
    may_change: Sequence[str],
    pinned: Sequence[str],
) -> Iterator[str]:
    """The programs that the script plainly runs and plainly will not find."""
    root = shell.parse(script)
    if root.has_error:  # bash accepts it, so it is our grammar that cannot follow
        return
    # A word that came up before may be a function, or a program that the script made or probed.
    seen = {
        shell.text(node.named_children[0])
        for node in shell.walk(root)
        if node.type == "function_definition"
    }
    folder: str | None = "."  # None once files may have been made, or the place is unknown
    for program, *rest in commands:
        if program is None or program in seen or re.search(r"[*?\[{].", program):
            folder = None
        elif _BUILT_IN.fullmatch(program):
            if program in ("cd", "pushd", "popd"):
                known = folder and len(rest) == 1 and rest[0] and "(" not in script
                folder = f"{folder}/{rest[0]}" if known else None
        else:
            if "/" not in program:
                before = script[: script.rfind(program)]
                if not _is_installed(program, project) and not _CHANGES_PATH.search(before):
                    yield program
            elif folder and script.count(program) == 1:
                place = posixpath.normpath(posixpath.join(folder, os.path.expanduser(program)))
                if place not in pinned and not _will_exist(place, project, may_change):
                    yield place if "/" in place else f"./{place}"
            folder = None
        if not shell.inline_script([program, *rest]):
            seen.update(word for word in rest if word)


def _is_installed(program: str, project: Project) -> bool:
    if shutil.which(program):
        return True
    path = activate(project.path, {"PATH": project.env.get("PATH", "")})["PATH"]
    return bool(shutil.which(program, path=path))


def _will_exist(path: str, project: Project, may_change: Sequence[str]) -> bool:
    if os.path.exists(project.path / path):
        return True
    if path.startswith(("/", "../")):
        return False
    if project.setup or (set(path.split("/")) & set(ENVIRONMENTS) and _has_setup(project)):
        return True
    if matcher(may_change)(path):
        return True
    git = Git(project.path)
    heads = (f"refs/heads/{project.branch}", TRUNK, f"{TRUNK}-{project.name}")
    return any(not git.run("cat-file", "-e", f"{h}:{path}", check=False).returncode for h in heads)


def _has_setup(project: Project) -> bool:
    return bool(project.setup or infer_setup(project.path))


def _uncommitted(
    commands: Sequence[Sequence[Word]], project: Project, pinned: Sequence[str]
) -> list[str]:
    words = {word.partition("::")[0] for words in commands for word in words if word}
    named = sorted(
        path
        for path in map(posixpath.normpath, words)
        if not path.startswith(("/", "..")) and path != "."
        if not set(path.split("/")) & set(ENVIRONMENTS) and os.path.lexists(project.path / path)
    )
    entries = {
        path: code
        for name in named
        for path, code in _status(project.path, name.partition("/")[0], int(time.monotonic()))
        if path == name or path.startswith(f"{name}/")
    }
    warnings = []
    for path, code in entries.items():
        if path in pinned or path in project.copy or "D" in code:
            continue
        if code != "!!":
            what = "is not committed" if code in ("??", "A ") else "has uncommitted changes"
            advice = f"Commit it, or pass --with {shlex.quote(path)}."
            cause = f"{path} {what}, and agents and checks see only commits."
            # The work would be judged by an older test, or by one that the agent makes up.
            if path in named and (layouts.is_test(path) or path.endswith(".sh")):
                raise Refused(cause, advice)
            warnings.append(f"{cause} {advice}")
        elif path in named and Path(project.path, path).is_file():
            advice = "If the command needs it, add it to the project's `copy`."
            warnings.append(f"{path} is ignored by git, so checks will not see it. {advice}")
    more = [f"{len(warnings) - 3} more files are not committed."] if len(warnings) > 4 else []
    return warnings[:3] + more if more else warnings


@functools.lru_cache(maxsize=64)
def _status(checkout: Path, top: str, second: int) -> list[tuple[str, str]]:
    """What is not committed under `top`. An imported list asks this thousands of times a second."""
    status = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
    listed = Git(checkout).run("--literal-pathspecs", *status, "--", top, check=False)
    return [(entry[3:], entry[:2]) for entry in os.fsdecode(listed.stdout).split("\0")[:-1]]
