"""Spotting the common ways in which a bash script hides every failure.

Whatever is not understood is taken to be able to fail, so an honest script is never refused.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from radar_fleet.gate.acceptance import shell

# These check nothing. Some can fail, but `cd app && pytest | tail` is no test for that.
_HARMLESS = {"true", ":", "echo", "printf", "sleep", "pwd", "cd", "mkdir", "touch", "set", "exit"}
# At the end of a pipe these pass whatever they are fed.
_FILTERS = {"tail", "head", "tee", "cat", "wc"}
# These can end a script from anywhere in it, or change what its other commands do.
_TAKES_OVER = {"exit", "return", "exec", "eval", "source", ".", "trap", "shopt", "kill", None}
_NOT_FOLLOWED = {"function_definition", "while_statement", "c_style_for_statement"}

_ERREXIT = re.compile(r"\b(set|\w*sh)\b[^\n;&|]*\s['\"]?(-[a-zA-Z]*e|\$)|errexit")
_OTHER_LANGUAGE = re.compile(r"#!(?!.*\b(ba|da|z)?sh\b)")


def can_fail(script: str) -> bool:
    """False only if `script` plainly ends with status 0, whatever the programs in it find."""
    if _OTHER_LANGUAGE.match(script):
        return True
    try:
        return _Bash(bool(_ERREXIT.search(script)), "pipefail" in script).script(script)
    except RecursionError:
        return True


class _Bash(NamedTuple):
    """Each method says whether some code can fail. An option that is set anywhere is on."""

    errexit: bool
    pipefail: bool

    def script(self, script: str) -> bool:
        root = shell.parse(script)
        return (
            root.has_error or any(map(_takes_over, shell.walk(root))) or self.block(root.children)
        )

    def block(self, nodes: Sequence[Node]) -> bool:
        statements = [node for node in nodes if node.is_named and node.type != "comment"]
        return any(map(self.statement, statements if self.errexit else statements[-1:]))

    def statement(self, node: Node) -> bool:
        if node.next_sibling and node.next_sibling.type == "&":
            return False
        pipelines: list[tuple[str, list[Node]]] = [("&&", [])]
        for part in _flattened(node):
            if part.type in ("&&", "||"):
                pipelines.append((part.type, []))
            elif part.is_named and part.type != "comment":
                pipelines[-1][1].append(part)
        fails = False
        for operator, stages in pipelines:
            own = self.pipeline(stages)
            fails = (fails or own) if operator == "&&" else (fails and own)
        return fails

    def pipeline(self, stages: list[Node]) -> bool:
        if stages[0].type == "negated_command":
            return True
        failing = [
            self.command(stage) and not (at and _program(stage) in _FILTERS)
            for at, stage in enumerate(stages)
        ]
        return any(failing) if self.pipefail else failing[-1]

    def command(self, node: Node) -> bool:
        match node.type:
            case "command":
                if inline := shell.inline_script(shell.unwrap(shell.words(node))):
                    return self.script(inline[1])
                return _program(node) not in _HARMLESS
            case "subshell" | "compound_statement" if node.children[0].type in ("(", "{"):
                return self.block(node.children)
            case "if_statement" | "elif_clause" | "else_clause":
                kinds = [child.type for child in node.children]
                rest = node.children[kinds.index("then") if "then" in kinds else 0 :]
                clauses = [child for child in rest if child.type.endswith("_clause")]
                body = [child for child in rest if child not in clauses]
                return self.block(body) or any(map(self.command, clauses))
            case "variable_assignment" | "declaration_command":
                return any(part.type == "command_substitution" for part in shell.walk(node))
        return True


def _program(node: Node) -> str:
    words = shell.unwrap(shell.words(node)) if node.type == "command" else ()
    return re.sub(r"^(/usr)?/bin/", "", words[0] or "") if words else ""


def _takes_over(node: Node) -> bool:
    if node.type == "expansion":
        return "?" in shell.text(node)  # as in ${NAME:?}
    if node.type != "command":
        return node.type in _NOT_FOLLOWED
    match shell.words(node):
        case [] | ["exit", "0"]:
            return False
        case ["source" | ".", str(path)] if path.endswith("/activate"):
            return False
        case words:
            return words[0] in _TAKES_OVER or shell.unwrap(words)[0] in _TAKES_OVER


def _flattened(node: Node) -> Iterator[Node]:
    """A statement's commands and operators in order, as the grammar's grouping is not bash's."""
    body = node.child_by_field_name("body")
    if node.type in ("list", "pipeline"):
        for child in node.children:
            yield from _flattened(child)
    # The grammar files what follows `<<END` on its line under the here-document.
    elif node.type == "redirected_statement" and body and "<<" not in shell.text(node):
        yield from _flattened(body)
    else:
        yield node
