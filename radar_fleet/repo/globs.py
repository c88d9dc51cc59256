"""The patterns of `may_change`, which read as in .gitignore."""

import re
from collections.abc import Callable, Sequence


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    if not globs:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", glob) for glob in globs).match_file


def exactly(path: str) -> str:
    """The glob that matches this path and no other."""
    anchor = "" if "/" in path and path[0] not in "!#-" else "/"
    return anchor + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)
