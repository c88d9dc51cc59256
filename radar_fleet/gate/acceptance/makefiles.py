"""Reading a Makefile's plain rules without running make."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

NAMES = ("GNUmakefile", "makefile", "Makefile")

_RULE = re.compile(r"^([^\s:=#][^:=\n]*):(?![:=])(.*)\n?((?:\t.*\n?)*)", re.M)


class Rule(NamedTuple):
    targets: list[str]
    needs: list[str]
    recipe: str
    text: str


def rules(text: str) -> Iterator[Rule]:
    for found in _RULE.finditer(text):
        needs, _, inline = found[2].partition(";")
        recipe = re.sub(r"^\s*[@+-]*", "", f"{inline}\n{found[3]}", flags=re.M)
        yield Rule(found[1].split(), needs.split(), recipe, found[0])


def with_new_rules(old: str, new: str, goals: Collection[str]) -> str:
    """`old`, plus the rules for those of `goals` that only `new` knows."""
    wanted = set(goals) - set(re.findall(r"[^\s:;]+", old))
    added = [rule.text for rule in rules(new) if wanted.issuperset(rule.targets)]
    return "\n".join([old, *added]) if added else old
