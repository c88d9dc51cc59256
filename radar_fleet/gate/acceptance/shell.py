"""Reading bash without running it."""

import functools
import re
import shlex
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

Word = str | None  # None: known only when the command runs

_EXPANSIONS = {
    "simple_expansion",
    "expansion",
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "ansi_c_string",
    "brace_expression",
}

# Programs that run the rest of their arguments, with their options that take a value.
_WRAPPERS = {
    "builtin": (),
    "command": (),
    "env": ("-u",),
    "exec": ("-a",),
    "nice": ("-n",),
    "nohup": (),
    "stdbuf": ("-i", "-o", "-e"),
    "time": ("-f", "-o"),
    "timeout": ("-k", "-s"),
}
_BARE_OPTION = re.compile(r"-[ip0-9]*|--|-[ioe]\w+|--foreground|--preserve-status|--signal=.*")
SHELLS = {"bash", "sh", "dash", "zsh"}
_BASH = Language(tree_sitter_bash.language())


@functools.lru_cache(maxsize=8)
def parse(script: str) -> Node:
    return Parser(_BASH).parse(script.encode(errors="replace")).root_node


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def walk(root: Node) -> Iterator[Node]:
    """Every node, in the order of the text."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def literal(node: Node) -> Word:
    if any(part.type in _EXPANSIONS for part in walk(node)):
        return None
    source = text(node)
    if not re.search(r"""["'\\]""", source):
        return source
    try:
        return "".join(shlex.split(source.replace("\\\n", "")))
    except ValueError:
        return None


def words(command: Node) -> list[Word]:
    """A simple command's name and arguments."""
    fields = map(command.children_by_field_name, ("name", "argument"))
    found = [literal(node) for nodes in fields for node in nodes]
    # The grammar files the words after a redirection (`a >log b`) under the redirection.
    node = command
    while node.parent and node.parent.end_byte == command.end_byte:
        node = node.parent
    if node.parent and node.parent.type == "redirected_statement":
        for redirect in node.parent.children_by_field_name("redirect"):
            found += map(literal, redirect.children_by_field_name("destination")[1:])
    return found


def unwrap(command: Sequence[Word]) -> Sequence[Word]:
    """The command that `env A=1 timeout 5 ...` and the like end up running."""
    while command and command[0] in _WRAPPERS:
        wrapper, *rest = command
        while rest and (word := rest[0]) and (word.startswith("-") or "=" in word):
            if word in _WRAPPERS[wrapper or ""]:
                rest = rest[1:]
            elif word.startswith("-") and not _BARE_OPTION.fullmatch(word):
                return command
            rest = rest[1:]
        if wrapper == "timeout":
            rest = rest[1:]
        if not rest:
            return command
        command = rest
    return command


def inline_script(command: Sequence[Word]) -> tuple[Sequence[Word], str] | None:
    """The options and the script of `bash -c SCRIPT`."""
    if command and (command[0] or "").rpartition("/")[2] in SHELLS:
        for at, word in enumerate(command[1:-1], 1):
            if re.fullmatch(r"-[a-z]*c[a-z]*", word or "") and (script := command[at + 1]):
                return command[1 : at + 1], script
            if not (word or "").startswith("-") and word != "pipefail":
                break
    return None
