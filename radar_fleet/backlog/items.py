"""Reading a feature list into items, with every problem in it reported at once."""

import graphlib
import heapq
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from radar_fleet.backlog.document import (
    DESCRIPTION,
    ID,
    NAME,
    Document,
    Fields,
    plain,
    read_document,
)
from radar_fleet.backlog.harness import FOLDERS
from radar_fleet.backlog.states import STATE_KEYS, said_done
from radar_fleet.backlog.values import Values, prose

_AFTER = ("after", "dependson", "dependencies", "depends", "deps", "blockedby")
_PROSE = {
    "Steps": ("steps", "teststeps", "verificationsteps"),
    "Acceptance criteria": ("acceptancecriteria", "acceptance", "criteria"),
    "How to check it": ("verify", "verification", "test", "tests", "teststrategy"),
    "Notes": ("notes", "details"),
}
_URGENCY = {"critical": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}
_UNRANKED = 1_000_000

_TASK_ID = re.compile(r"T[0-9]{1,15}")
_AGENTUM_KEYS = ("agenttool", "agentyolo", "maxretries", "settletimeoutsecs", "qamode")

_TOML_SHARED = ("project", "accept", "agent", "model")
_TOML_TOP = (*_TOML_SHARED, "parallel", "task")
_TOML_TASK = (*_TOML_SHARED, "id", "goal", "after", "may_change", "with", "lock", "priority")
_TOML_TOLERATED = ("state", "locks", "name", "dependson")


class Item(NamedTuple):
    key: str  # see Document.keys
    id: str  # its own id, or else its position from 1
    label: str  # for messages
    goal: str
    accept: str | None
    done: bool  # so it claims
    after: tuple[str, ...]  # keys of items, or ids of tasks such as T12
    priority: int  # higher first, as in `task new`
    project: str | None
    agent: str | None
    model: str | None
    may_change: tuple[str, ...]
    locks: tuple[str, ...]
    with_files: tuple[str, ...]


class FeatureList(NamedTuple):
    path: Path
    items: list[Item]  # each after all that it depends on
    accept: str | None  # the list's command for items that have none
    is_toml: bool
    is_agentum: bool
    yolo: bool
    wants_review: bool  # a person is to confirm each item before it lands
    deadline: float | None
    tries: int | None
    problems: list[str]  # it can be imported only if there are none
    warnings: list[str]


def read_list(path: Path, *, parallel: bool = False) -> FeatureList:
    """Raises RadarError if the file is no list at all. Faults in its items go in `problems`."""
    document = read_document(path)
    problems: list[str] = []
    top = Values(document.settings, "the list", problems)
    if document.is_toml:
        top.only(_TOML_TOP, ("tasks",))
    shared = {
        "project": top.text("project") if document.is_toml else None,
        "agent": top.text("agent", "agenttool"),
        "model": top.text("model", "agentmodel"),
    }
    items = [
        _item(document, position, key, shared, problems)
        for position, key in enumerate(document.keys(), 1)
    ]
    parallel = top.flag("parallel") or parallel
    tries = top.number("maxretries", least=0)
    return FeatureList(
        path=path,
        items=_in_order(items, parallel, problems),
        accept=top.command(),
        is_toml=document.is_toml,
        is_agentum=_is_agentum(path, document),
        yolo=top.flag("agentyolo"),
        wants_review=top.flag("hitlatqa"),
        deadline=top.number("settletimeoutsecs", least=1),
        tries=None if tries is None else max(int(tries), 1),
        problems=problems,
        warnings=_not_honoured(document),
    )


def _item(
    document: Document, position: int, key: str, shared: dict[str, str | None], problems: list[str]
) -> Item:
    fields = document.items[position - 1]
    has_id = fields.get(*ID) is not None
    words = " ".join(str(fields.get(*NAME, *DESCRIPTION) or "")[:200].split())
    words = unicodedata.normalize("NFC", words)
    label = key[:80] if has_id else f"item {position}" + f" ({words[:40]})" * bool(words)
    read = Values(fields, label, problems)
    if document.is_toml:
        read.only(_TOML_TASK, _TOML_TOLERATED)
    if (done := said_done(fields)) is None:
        state_key, state = fields.find(*STATE_KEYS)
        read.reject(state_key, f"is {state!r:.40}, which is not a state such as pending or done")
    if not (goal := unicodedata.normalize("NFC", _goal(read))):
        problems.append(f"{label}: has no goal, name, title or description.")
    own = Values(fields if document.is_toml else Fields({}), label, problems)
    return Item(
        key=key,
        id=read.text(*ID) or str(position),
        label=label,
        goal=goal,
        accept=read.command(),
        done=bool(done),
        after=read.texts(*_AFTER),
        priority=int(own.number("priority") or 0) if document.is_toml else -_rank(fields),
        project=own.text("project") or shared["project"],
        agent=read.text("agent", "agenttool") or shared["agent"],
        model=read.text("model", "agentmodel") or shared["model"],
        may_change=read.texts("maychange"),
        locks=own.texts("lock", "locks"),
        with_files=own.texts("with"),
    )


def _goal(read: Values) -> str:
    if prompt := read.text("prompt"):
        return prompt
    parts = list(dict.fromkeys(filter(None, (read.text(*NAME), read.text(*DESCRIPTION)))))
    if not parts:
        return ""
    for heading, names in _PROSE.items():
        if (value := read.fields.get(*names)) is not None:
            lines = map(prose, value if isinstance(value, list) else [value])
            parts.append("\n- ".join((f"{heading}:", *lines)))
    return "\n\n".join(parts)


def _rank(fields: Fields) -> int:
    """Other tools count priority from the most urgent: 1, P1, high. Items with none come last."""
    value = str(fields.get("priority")).strip().lower()
    if found := re.fullmatch(r"p?(-?[0-9]{1,6})(\.[0-9]*)?", value):
        return int(found[1])
    return _URGENCY.get(value, _UNRANKED)


def _in_order(items: list[Item], parallel: bool, problems: list[str]) -> list[Item]:
    by_key: dict[str, Item] = {}
    for item in items:
        if by_key.setdefault(item.key, item) is not item:
            problems.append(f"{item.label}: two items have this id.")
    if any(item.after for item in items):
        return _by_dependency(by_key, problems)
    # Such lists come from serial loops, where each item builds on those before it.
    items = sorted(by_key.values(), key=lambda item: -item.priority)
    if parallel:
        return items
    # An item that is done already lands out of turn, so it cannot hold the next one back alone.
    ordered: list[Item] = []
    since_work: list[str] = []
    for item in items:
        after = dict.fromkeys(since_work[:1] + since_work[-1:] if item.done else since_work)
        ordered.append(item._replace(after=tuple(after)))
        if not item.done:
            since_work.clear()
        since_work.append(item.key)
    return ordered


def _by_dependency(by_key: dict[str, Item], problems: list[str]) -> list[Item]:
    names = {item.goal.partition("\n")[0].casefold(): key for key, item in by_key.items()}
    names |= {item.id.casefold(): key for key, item in by_key.items()}
    for key, item in by_key.items():
        after = [
            name if name in by_key else names.get(name.casefold(), name) for name in item.after
        ]
        unknown = [name for name in after if name not in by_key and not _TASK_ID.fullmatch(name)]
        problems.extend(
            f"{item.label}: depends on {name[:80]}, which is not in the list." for name in unknown
        )
        known = dict.fromkeys(name for name in after if name not in unknown)
        by_key[key] = item._replace(after=tuple(known))
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter(dict.fromkeys(by_key, ()))
    for key, item in by_key.items():
        sorter.add(key, *(name for name in item.after if name in by_key))
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        circle = " after ".join(by_key[key].label for key in reversed(error.args[1][-20:]))
        problems.append(f"These wait for each other: {circle}.")
        return list(by_key.values())
    # As near to the file's order as the dependencies allow, so that task ids follow the list.
    items, position = list(by_key.values()), {key: at for at, key in enumerate(by_key)}
    ordered: list[Item] = []
    ready: list[int] = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, position[key])
        ordered.append(items[heapq.heappop(ready)])
        sorter.done(ordered[-1].key)
    return ordered


def _is_agentum(path: Path, document: Document) -> bool:
    return plain(document.holder or "") == "features" and (
        path.parent.name in FOLDERS
        or document.settings.key(*_AGENTUM_KEYS) is not None
        or all(item.key("id") and item.key("name") and item.key("state") for item in document.items)
    )


def _not_honoured(document: Document) -> list[str]:
    warnings = []
    if document.settings.get("qamode") == "agent":
        warnings.append('qa_mode "agent" has no effect: only commands decide whether work passes.')
    unranked = (item.get("priority") for item in document.items if _rank(item) == _UNRANKED)
    if not document.is_toml and (word := next(filter(None, unranked), None)):
        cause = f"The priority {word!r:.40} is not understood, so such items come last."
        warnings.append(f"{cause} Use a number, or one of {', '.join(_URGENCY)}.")
    return warnings
