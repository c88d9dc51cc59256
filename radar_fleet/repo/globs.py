"""The patterns of `may_change`, which read as in .gitignore."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from pathspec import GitIgnoreSpec


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Raises ValueError if one is no pattern."""
    lines = (line for glob in globs for line in _readings(re.sub(r"^\./", "/", glob)))
    return GitIgnoreSpec.from_lines(lines).match_file


def _readings(glob: str) -> Iterator[str]:
    """Brackets may be part of a name, as in app/[id]/page.tsx, or a choice, as in test_[ab].py."""
    yield re.sub(r"(\\.)|[][]", lambda found: found[1] or f"\\{found[0]}", glob)
    # Python warns of a choice that holds these, and no choice is written so.
    if "[" in glob and not re.search(r"\[[^]]*(\[|--|&&|~~|\|\|)", glob):
        with suppress(re.error):  # [user-id] would hold the range from r back to i
            GitIgnoreSpec.from_lines([glob])
            yield glob
