"""Recognising an item that has no id after its words were edited."""

from collections.abc import Mapping

from radar_fleet.backlog.document import is_made_up

_ALIKE = 0.5  # the share of their words that two wordings of one item have in common
_MOST_PAIRS = 250_000


def reworded(gone: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """For keys of new items, the key that each had before. Both map keys to goals, in order."""
    before, after = (
        {key: set(goal.casefold().split()) for key, goal in goals.items() if is_made_up(key)}
        for goals in (gone, new)
    )
    if len(before) * len(after) > _MOST_PAIRS:
        pairs = list(zip(after, before, strict=False))
    else:
        pairs = [(key, old) for key in after for old in before]

    def likeness(pair: tuple[str, str]) -> float:
        one, other = after[pair[0]], before[pair[1]]
        return 2 * len(one & other) / (len(one) + len(other) or 1)

    found: dict[str, str] = {}
    taken = set()
    for key, old in sorted((p for p in pairs if likeness(p) >= _ALIKE), key=likeness, reverse=True):
        if key not in found and old not in taken:
            found[key] = old
            taken.add(old)
    return found
