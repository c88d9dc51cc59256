"""Which files a command relies on for its verdict, as opposed to those it passes a verdict on."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from radar_fleet.config.bounded import parse_json
from radar_fleet.gate.acceptance import layouts, makefiles, shell
from radar_fleet.gate.acceptance.shell import Word
from radar_fleet.repo.objects import FOLDER, Objects

# Programs whose file arguments are what is being judged or built.
_PLAIN_READERS = re.compile(
    r"[ef]?grep|rg|test|\[|cat|head|tail|wc|ls|stat|file|find|sort|uniq|cut|tr|sed|awk|[jy]q|echo"
    r"|printf|cp|mv|rm|mkdir|touch|chmod|sleep|true|false|exit|git|cd|export|set|tee|read|xmllint"
    r"|diff|cmp|sha\d+sum|md5sum"
)
_READERS = re.compile(
    rf"{_PLAIN_READERS.pattern}|ruff|mypy|pyright|flake8|pylint|black|isort|py_compile|compileall"
    r"|json\.tool|doctest|eslint|prettier|tsc|shellcheck|gofmt|rustfmt|rustc|javac|cc|gcc|[gc]\+\+"
    r"|clang(\+\+)?"
)
_ONLY_READS = re.compile(
    r"(ba|da|z)?sh -n |node (-c|--check) |go (vet|build)\b|cargo (clippy|fmt|check|build)\b"
)
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_LAUNCHERS = re.compile(r"((uv|poetry|pdm|hatch) run|npx|uvx|\S*python[\d.]* -m)( -\S+)* ")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|tsx|ruby|perl|php")
_SHOWS = ("tee", "cat", "tail", "head")
_SOURCES = (".", "source")
_CHECKER = re.compile(
    r"(^|[/_.-])(check|verify|validate|lint|test|assert|accept|qa|ci|smoke)(er|s|ance)?([/_.-]|$)"
)
_ENTERS = ("cd", "pushd", "-C", "--prefix", "--directory")
_EXECUTES = {"-exec", "-execdir"}
_DEPTH = 4
_FOLDERS = 64


class Named:
    """What `command` names on `commit`, by following scripts, make targets and npm scripts."""

    def __init__(self, store: Objects, commit: str, command: str) -> None:
        self.judges: set[str] = set()  # paths or globs
        self.runs_something = False  # as opposed to only reading files, as a linter does
        self.has_settings = False  # a linter's verdict rests on its settings too
        self.runs: list[list[str]] = []  # the arguments of each program that may run tests
        self.goals: set[str] = set()  # the words given to make
        self.targets: set[str] = set()  # paths whose mere presence would keep make from a recipe
        self._store, self._commit = store, commit
        self._followed: set[str] = set()
        self._folders = {""}
        self._read(command, 0, only_checkers=False)

    def relies_on(self, path: str) -> bool:
        return path in self.judges or any(
            "*" in glob and fnmatch.fnmatch(path, glob) for glob in self.judges
        )

    def _read(self, script: str, depth: int, *, only_checkers: bool) -> None:
        if depth > _DEPTH or script in self._followed:
            return
        self._followed.add(script)
        for node in shell.walk(shell.parse(script)):
            if node.type == "command" and (words := shell.unwrap(shell.words(node))):
                self._command(node, words, depth, only_checkers)

    def _command(self, node: Node, words: Sequence[Word], depth: int, only_checkers: bool) -> None:
        if inline := shell.inline_script(words):
            return self._read(inline[1], depth, only_checkers=only_checkers)
        known = [word or "" for word in words]
        if launcher := _LAUNCHERS.match(" ".join(known)):
            known = known[launcher[0].count(" ") :]
        program, arguments = posixpath.basename(known[0]), known[1:]
        for option, folder in zip([program, *arguments], arguments, strict=False):
            if option in _ENTERS and len(self._folders) < _FOLDERS:
                self._folders |= set(self._paths([folder]))
        files = [path for path in self._paths(arguments) if self._is_file(path)]
        # What a result is compared with is a judge. Of two files, only a name could tell which.
        compares = program in ("diff", "cmp") and len(files) == 1
        reads = _READERS.fullmatch(program) or _ONLY_READS.match(" ".join(known))
        if reads and "/" not in known[0] and not compares and not _EXECUTES & set(arguments):
            self.judges.update(filter(layouts.is_test, files if program in ("diff", "cmp") else ()))
            self.has_settings |= not _PLAIN_READERS.fullmatch(program)
            return None
        self.runs_something = True
        named = [*known[:1] * ("/" in known[0]), *arguments]
        if "/" in known[0] or program in shell.SHELLS or _INTERPRETER.fullmatch(program):
            # A script's own arguments are what it is asked about.
            named = _up_to_script(named) if "--test" not in named else named
        is_subject = _output_is_judged(node) or program in _SOURCES or only_checkers
        for path in list(self._paths(named)):
            if compares or not is_subject or _CHECKER.search(path):
                self.judges.add(path)
                text = self._text(path)
                if path.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
                    self._folders.add(posixpath.dirname(path))
                    self._read(text, depth + 1, only_checkers=True)
        recipes = list(self._recipes(program, arguments))
        if not recipes:
            self.runs.append(arguments)
        for recipe in recipes:
            self._read(recipe, depth + 1, only_checkers=only_checkers)
        return None

    def _paths(self, words: Sequence[str]) -> Iterator[str]:
        for word in words:
            word = word.partition("::")[0].rpartition("=")[2]
            if word and not word.startswith(("-", "/")):
                yield from (posixpath.normpath(posixpath.join(f, word)) for f in self._folders)

    def _is_file(self, path: str) -> bool:
        entry = self._store.find(self._commit, path)
        return entry is not None and entry.mode != FOLDER

    def _text(self, path: str) -> str:
        return self._store.text(self._store.find(self._commit, path))

    def _recipes(self, program: str, arguments: Sequence[str]) -> Iterator[str]:
        if program == "make":
            self.goals.update(arguments)
            for path in self._paths(makefiles.NAMES):
                yield from self._make_recipes(path, arguments)
        elif program in _PACKAGE_MANAGERS:
            passed = shlex.join(arguments[arguments.index("--") + 1 :] if "--" in arguments else ())
            for path in self._paths(["package.json"]):
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    scripts = parse_json(self._text(path))["scripts"].items()
                    yield from (f"{text} {passed}" for name, text in scripts if name in arguments)

    def _make_recipes(self, makefile: str, goals: Sequence[str]) -> Iterator[str]:
        rules = list(makefiles.rules(self._text(makefile)))
        targets = [target for rule in rules for target in rule.targets if target[0] != "."]
        phony = {need for rule in rules if ".PHONY" in rule.targets for need in rule.needs}
        folder = posixpath.dirname(makefile)
        self.targets.update(posixpath.join(folder, t) for t in targets if t not in phony)
        wanted = [goal for goal in goals if goal in targets] or targets[:1]
        for target in wanted:
            for rule in rules:
                if target in rule.targets:
                    wanted += [need for need in rule.needs if need not in wanted]
                    # The other recipes build what is then judged.
                    if target in goals or target == wanted[0] or _CHECKER.search(target):
                        yield rule.recipe


def _up_to_script(words: Sequence[str]) -> list[str]:
    first = next((n for n, word in enumerate(words) if not word.startswith("-")), len(words))
    later = [word for word in words[first + 1 :] if _CHECKER.search(word)]
    return [*words[: first + 1], *later]


def _output_is_judged(command: Node) -> bool:
    """As in `./app | grep 3` or `[ "$(./app)" = 3 ]`, where the program is the thing tested."""
    node = command
    while parent := node.parent:
        if parent.type in ("command_substitution", "process_substitution"):
            return True
        if parent.type == "pipeline" and node != parent.children[-1]:
            return shell.text(parent.children[-1]).split()[0] not in _SHOWS
        node = parent
    return False
