"""Checking a host's events. All hosts' share a transaction, so a bad one would hold up the rest."""

import json
import re
from collections.abc import Iterable
from typing import Any, TypedDict

import msgspec

from radar_fleet.errors import HostError
from radar_fleet.protocol import Ending, Event, Step, Usage, Verdict, bare_ending

LAST = 2**31  # a sequence number past any that a keeper writes

_LARGEST = 10**11  # tokens, dollars or seconds
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_NO_SUCH_COMMIT = "f" * 40


class _Text(TypedDict):
    text: str


class _Detail(TypedDict):
    detail: str


class _Heartbeat(TypedDict):
    verdict: Verdict
    source: str


_SHAPES: dict[str, Any] = {
    "queued": _Detail,
    "heartbeat": _Heartbeat,
    "step": Step,
    "usage": Usage,
    "ended": Ending,
    **dict.fromkeys(("claim", "note", "refused", "unconfined"), _Text),
}


def checked(events: object) -> list[Event]:
    """An event with unreadable data keeps its number, and says that it could not be read."""
    try:
        text = json.dumps(events, ensure_ascii=False).encode(errors="replace")
        found = msgspec.convert(json.loads(text), list[Event])
    except (msgspec.ValidationError, RecursionError) as error:
        raise HostError(f"It sent something that is no event: {error}.") from None
    if not all(0 < event["seq"] < LAST for event in found):
        raise HostError("It sent an event whose number is out of range.")
    return [_in_range(event) if _is_sound(event) else _unreadable(event) for event in found]


def _is_sound(event: Event) -> bool:
    kind, data = event["kind"], event["data"]
    try:
        msgspec.convert(data, _SHAPES.get(kind, dict))
    except msgspec.ValidationError:
        return False
    if kind != "ended":
        return True
    named = data["commit"] is None or bool(_COMMIT.fullmatch(data["commit"]))
    return named and (data["outcome"] == "fault") == (data["fault"] is not None)


def _in_range(event: Event) -> Event:
    """These numbers come from the agent. One that cannot be true is unknown."""
    data, counts = event["data"], Usage.__annotations__
    if event["kind"] == "ended":
        _forget_absurd(data, ["reset_at"])
        _forget_absurd(data["usage"], counts)
    elif event["kind"] == "usage":
        _forget_absurd(data, counts)
    return event


def _forget_absurd(numbers: dict[str, Any], names: Iterable[str]) -> None:
    numbers.update({name: None for name in names if not 0 <= (numbers[name] or 0) < _LARGEST})


def _unreadable(event: Event) -> Event:
    said = f"The host's record of this {event['kind']} event cannot be read."
    if event["kind"] != "ended":
        return event | {"kind": "step", "data": dict(Step(kind="error", text=said))}
    # There may be work, and its commit is unknown. One that cannot be fetched keeps the tree.
    return event | {"data": dict(bare_ending("host_lost", said) | {"commit": _NO_SUCH_COMMIT})}
