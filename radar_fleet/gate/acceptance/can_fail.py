"""Whether a bash script can fail, worked out by following every way that it could run.

Whatever is not understood is taken to be able to fail, so an honest script is never refused.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tree_sitter import Node

from radar_fleet.gate.acceptance import shell
from radar_fleet.gate.acceptance.shell import Word

# These check nothing. Some can fail, but `cd app && pytest | tail` is no test for that.
_HARMLESS = {
    *("true", ":", "echo", "printf", "sleep", "pwd", "date", "whoami", "hostname", "uname", "yes"),
    *("cd", "pushd", "popd", "mkdir", "touch", "umask", "ulimit", "shopt", "clear", "mktemp"),
}
_HARMLESS_ALONE = {"ls", "env", "printenv", "wait", "cat", "id", "exec", "time"}
# At the end of a pipe these pass whatever they are fed, unless an argument matches.
_FILTERS = {
    **dict.fromkeys(("tail", "head", "tee", "cat", "uniq", "wc", "cut", "tr", "nl", "tac"), "$^."),
    **dict.fromkeys(("less", "more", "column", "fold", "rev", "ts", "xcpretty"), "$^."),
    "sort": r"^-\w*[cC]|^--check",
    "sed": r"[qQ] *\d|^-\w*f|^--file",
    "awk": r"exit|^-f",
}
_EMPTY_PROGRAM = re.compile(
    r"""\s*(pass|(import sys\s*;\s*)?(sys\.|process\.)?exit\(0?\)"""
    r"""|(print|console\.log)\((\d*|'[^']*'|"[^"]*")\))?\s*;?\s*"""
)


class _Way(NamedTuple):
    """One state that the shell can be in."""

    failed: bool = False
    leaving: Literal["", "exit", "return", "loop"] = ""
    errexit: bool = False
    pipefail: bool = False
    forgiven: bool = False  # an EXIT trap ends with `exit 0`


_Ways = frozenset[_Way]


def can_fail(script: str) -> bool:
    """False only if `script` plainly ends with status 0, whatever the programs in it find."""
    start = _Way()
    if script.startswith("#!"):
        line = script.partition("\n")[0][2:].split()
        if not any(word.rpartition("/")[2] in shell.SHELLS for word in line):
            return True
        start = _set(start, line[1:])
    try:
        return True in _statuses(script, start)
    except RecursionError:
        return True


def is_filter(command: Sequence[Word]) -> bool:
    pattern = _FILTERS.get(_program(command))
    return bool(pattern) and not any(
        word is None or re.search(pattern or "", word) for word in command[1:]
    )


def _program(command: Sequence[Word]) -> str:
    return re.sub(r"^(/usr)?/bin/", "", command[0] or "") if command else ""


def _statuses(script: str, start: _Way) -> set[bool]:
    root = shell.parse(script)
    if root.has_error:
        return {False, True}
    ways = _Script().block(root.children, frozenset({start}), tested=False)
    return {way.failed and not way.forgiven for way in ways}


def _ending(ways: Iterable[_Way], statuses: Iterable[bool]) -> _Ways:
    return frozenset(way._replace(failed=failed) for failed in statuses for way in ways)


def _set(way: _Way, options: Sequence[Word]) -> _Way:
    for option, value in zip(options, [*options[1:], None], strict=False):
        if option is None:
            return way._replace(errexit=True, pipefail=True)
        if re.fullmatch(r"[-+][a-zA-Z]+", option):
            on = option[0] == "-"
            if "e" in option or ("o" in option and value == "errexit"):
                way = way._replace(errexit=on)
            if "o" in option and value == "pipefail":
                way = way._replace(pipefail=on)
    return way


def _always_true(test: Sequence[Word]) -> bool:
    match test:
        case [str(word)] | ["-n", str(word)]:
            return bool(word) and not re.search(r"[*?\[]", word)
        case [str(left), "=" | "==" | "-eq" | "-ge" | "-le", right]:
            return left == right
        case ["-d" | "-e", "." | "/"] | ["-z", ""]:
            return True
    return False


def _always_passes(command: Sequence[Word]) -> bool:
    program, rest = _program(command), command[1:]
    if program in _HARMLESS or "--exit-zero" in rest:
        return True
    if program in _HARMLESS_ALONE:
        return all(word in (".", "-l", "-a", "-la", "-al") for word in rest)
    if program in ("test", "["):
        return _always_true([word for word in rest if word != "]"])
    if program == "find":  # only `-exec ... +` passes a status on
        return rest[:1] == ["."] and "+" not in rest and None not in rest
    if program == "git":
        return list(rest) in (["status"], ["diff"], ["log"], ["status", "--porcelain"])
    if re.fullmatch(r"python[\d.]*|node", program) and len(rest) == 2 and rest[0] in ("-c", "-e"):
        return rest[1] is not None and bool(_EMPTY_PROGRAM.fullmatch(rest[1]))
    return False


class _Script:
    """Each method maps the ways before some code to the ways after it.

    `tested` is true where bash ignores `set -e`, as in the condition of an `if`.
    """

    def __init__(self) -> None:
        self.functions: dict[str, Node] = {}
        self.steps = 0

    def block(self, nodes: Sequence[Node], ways: _Ways, tested: bool) -> _Ways:
        for node in nodes:
            if not node.is_named or node.type == "comment":
                continue
            gone = frozenset(way for way in ways if way.leaving)
            if node.next_sibling and node.next_sibling.type == "&":
                ways = gone | _ending(ways - gone, [False])
            else:
                ways = gone | self.statement(node, ways - gone, tested)
        return ways

    def statement(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        pipelines: list[tuple[str, list[Node | str]]] = [("", [])]
        for part in shell.chain(node):
            if part in ("&&", "||"):
                pipelines.append((str(part), []))
            else:
                pipelines[-1][1].append(part)
        for at, (operator, parts) in enumerate(pipelines, 1):
            skips = frozenset(
                way for way in ways if way.leaving or operator == ("&&" if way.failed else "||")
            )
            ways = skips | self.pipeline(parts, ways - skips, tested or at < len(pipelines))
        return ways

    def pipeline(self, parts: list[Node | str], ways: _Ways, tested: bool) -> _Ways:
        negated = parts.count("!") % 2 == 1
        stages = [part for part in parts if isinstance(part, Node)]
        if not ways or not stages:
            return ways
        if len(stages) == 1:
            ways = self.command(stages[0], ways, tested or negated)
        else:
            ways = frozenset(end for way in ways for end in self.piped(stages, way, tested))
        if negated:
            return frozenset(w if w.leaving else w._replace(failed=not w.failed) for w in ways)
        return frozenset(
            w._replace(leaving="exit") if w.failed and w.errexit and not tested else w for w in ways
        )

    def piped(self, stages: list[Node], way: _Way, tested: bool) -> _Ways:
        statuses = {False}
        for at, stage in enumerate(stages):
            if at and stage.type == "command" and is_filter(shell.unwrap(shell.words(stage))):
                own = {False}
            else:
                own = {end.failed for end in self.command(stage, frozenset({way}), tested)}
            statuses = {a or b for a in own for b in statuses} if way.pipefail else own
        return _ending([way], statuses)

    def apart(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        """A subshell: only its status comes back."""
        return frozenset(
            way._replace(failed=end.failed)
            for way in ways
            for end in self.block(node.children, frozenset({way}), tested)
        )

    def command(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        self.steps += 1
        if self.steps > 20_000:  # nested loops and calls multiply
            raise RecursionError
        match node.type:
            case "command":
                return self.simple(node, ways, tested)
            case "subshell":
                return self.apart(node, ways, tested)
            case "compound_statement" if node.children[0].type == "{":
                return self.block(node.children, ways, tested)
            case "if_statement":
                return self.branch(node.children, ways, tested)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                return self.loop(node, ways, tested)
            case "case_statement":
                return self.choice(node, ways, tested)
            case "function_definition":
                self.functions[shell.text(node.named_children[0])] = (
                    node.child_by_field_name("body") or node
                )
            case "variable_assignment" | "variable_assignments":
                inner = [n for n in shell.walk(node) if n.type == "command_substitution"]
                if inner:
                    return self.apart(inner[0], ways, tested)
            case "declaration_command" | "unset_command" | "redirected_statement":
                pass
            case _:
                test = [word.strip("'\"") for word in shell.text(node).split()[1:-1]]
                if re.search(r"[$`(]", shell.text(node)) or not _always_true(test):
                    return _ending(ways, [False, True])
        return _ending(ways, [False])

    def branch(self, nodes: Sequence[Node], ways: _Ways, tested: bool) -> _Ways:
        clauses = [n for n in nodes if n.type in ("elif_clause", "else_clause")]
        ends: _Ways = frozenset()
        for clause in ([n for n in nodes if n not in clauses], *(c.children for c in clauses)):
            if clause[0].type == "else":
                return ends | self.block(clause, ways, tested)
            then = [n.type for n in clause].index("then")
            asked = self.block(clause[:then], ways, tested=True)
            ways = frozenset(way for way in asked if way.failed and not way.leaving)
            ends |= self.block(clause[then:], asked - ways, tested)
        return ends | _ending(ways, [False])

    def choice(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        ends = _ending(ways, [False])
        for item in node.named_children:
            if item.type == "case_item":
                patterns = item.children_by_field_name("value")
                ends |= self.block([n for n in item.children if n not in patterns], ways, tested)
        return ends

    def loop(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        ends = _ending(ways, [False])
        if node.type != "for_statement" and not re.search(r"\bread\b", shell.text(node)):
            # Waiting for something that never happens fails by running out of time.
            ends |= {way._replace(failed=True, leaving="exit") for way in ways}
        body = node.child_by_field_name("body") or node
        for _ in range(2):  # the second round sees the options that the first one set
            after = self.block(body.children, ends, tested)
            ends |= {w._replace(leaving="") if w.leaving == "loop" else w for w in after}
        return ends

    def simple(self, node: Node, ways: _Ways, tested: bool) -> _Ways:
        written = shell.words(node)
        command = shell.unwrap(written)
        program, rest = _program(command), command[1:]
        ends = _ending(ways, [False, True])
        if re.search(r"\$\{\w+:?\?", shell.text(node)) or not program:
            return ends | _leave(ends, "exit")
        if program in self.functions:
            after = self.command(self.functions[program], ways, tested)
            return frozenset(w._replace(leaving="") if w.leaving == "return" else w for w in after)
        if program in ("exit", "return"):
            if not rest or shell.text(node).split()[-1].strip('"') == "$?":
                ends = ways
            elif rest[0] is not None:
                ends = _ending(ways, [rest[0] != "0"])
            return _leave(ends, "exit" if program == "exit" else "return")
        if program in ("break", "continue"):
            return _leave(_ending(ways, [False]), "loop")
        if program == "set" or (program == "shopt" and {"errexit", "pipefail"} & set(rest)):
            options = rest if program == "set" else [None]
            return _ending([_set(way, options) for way in ways], [False])
        if program == "trap":
            return self.trap(rest, _ending(ways, [False]))
        if program in ("source", ".") and rest and (rest[0] or "").endswith("/activate"):
            return _ending(ways, [False])
        if program in ("source", ".", "eval"):  # these can end the script, or set any option
            if program == "eval" and None not in rest:
                inner = shell.parse(" ".join(word or "" for word in rest))
                if not inner.has_error:
                    return self.block(inner.children, ways, tested)
            return ends | _leave(ends, "exit")
        if inline := shell.inline_script(command):
            ends = _ending(ways, _statuses(inline[1], _set(_Way(), inline[0])))
        elif program == "false":
            ends = _ending(ways, [True])
        elif _always_passes(command):
            ends = _ending(ways, [False])
        return _leave(ends, "exit") if written[0] == "exec" and len(written) > 1 else ends

    def trap(self, rest: Sequence[Word], ways: _Ways) -> _Ways:
        if not rest or not {"EXIT", "ERR", "0"} & set(rest[1:]):
            return ways
        failure = _leave(_ending(ways, [True]), "exit")
        if rest[0] is None:
            return ways | failure
        start = frozenset({_Way(failed="ERR" in rest)})
        after = self.block(shell.parse(rest[0]).children, start, tested=True)
        if any(way.leaving == "exit" and way.failed for way in after):
            return ways | failure
        if "ERR" not in rest and re.search(r"(^|;)\s*exit 0\s*$", rest[0]):
            return frozenset(way._replace(forgiven=True) for way in ways)
        return ways


def _leave(ways: _Ways, how: Literal["exit", "return", "loop"]) -> _Ways:
    return frozenset(way._replace(leaving=how) for way in ways)
