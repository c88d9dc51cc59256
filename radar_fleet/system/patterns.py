"""Writing a path as a line of .gitignore."""

import re


def exactly(path: str) -> str:
    """The pattern that matches this path and no other."""
    anchor = "" if "/" in path and path[0] not in "!#-" else "/"
    return anchor + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?")
