"""The ways in which lists say how far an item has come."""

from typing import Any, Literal, get_args

from radar_fleet.backlog.document import Document, Fields, plain

Stage = Literal["pending", "coding", "verifying", "ready_to_test", "done", "blocked"]

_FLAGS = ("passes", "complete", "completed", "done", "passing", "passed")
STATE_KEYS = ("state", *_FLAGS, "status")
_STAGES = {plain(stage) for stage in get_args(Stage)} | {"awaitingconfirm"}

# Words for "not done", each with the word for "done" that goes with it.
_PAIRS = {
    "pending": "done",
    "fail": "pass",
    "failing": "passing",
    "failed": "passed",
    "incomplete": "complete",
    "notstarted": "completed",
    "open": "closed",
    "false": "true",
    "no": "yes",
    "0": "1",
}
_DONE = {*_PAIRS.values(), "passes", "finished", "verified", "implemented"}
_UNDER_WAY = {"todo", "new", "backlog", "planned", "ready", "started", "inprogress", "doing", "wip"}
_NOT_DONE = {*_PAIRS, *_STAGES, *_UNDER_WAY, "review", "inreview", "notdone", "untested"} - _DONE


def said_done(item: Fields) -> bool | None:
    """Whether the item says it is done; None if it says something that is not understood."""
    key = item.key(*STATE_KEYS)
    value = item.values[key] if key else None
    if value is None or value == "":
        return False
    word = plain(str(value))
    return True if word in _DONE else False if word in _NOT_DONE else None


class Vocabulary:
    """How one list spells its states, so that what is written back is in its own words."""

    def __init__(self, document: Document) -> None:
        used = [(key, item) for item in document.items if (key := item.key(*STATE_KEYS))]
        has_stages = document.is_toml or plain(document.holder or "") == "features"
        self._key = used[0][0] if used else "state" if has_stages else "passes"
        words = {value: said_done(i) for k, i in used if isinstance(value := i.values[k], str)}
        self._staged = all(plain(word) in _STAGES for word in words)
        done = [word for word, is_done in words.items() if is_done]
        waiting = [word for word, is_done in words.items() if is_done is False and word]
        opposite = {done: waiting for waiting, done in _PAIRS.items()}
        self._done = done[0] if done else _PAIRS.get(plain("".join(waiting[:1])), "done")
        self._waiting = waiting[0] if waiting else opposite.get(plain(self._done), "pending")

    def changes(self, item: Fields, stage: Stage) -> dict[str, Any]:
        """The values to set so that `item` says `stage`."""
        key = item.key(*STATE_KEYS) or self._key
        now, done = item.values.get(key), stage == "done"
        is_word = isinstance(now, str) or (now is None and plain(key) not in _FLAGS)
        changes: dict[str, Any] = {}
        if is_word and self._staged:
            if plain(now or "pending") != plain(stage):
                changes[key] = stage
        elif said_done(item) is not done:
            changes[key] = (self._done if done else self._waiting) if is_word else done
        if (started := item.key("started")) and item.values[started] is False:
            changes[started] = stage != "pending"
        return changes
