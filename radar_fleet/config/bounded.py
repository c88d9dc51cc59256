"""Parsing TOML and JSON that anyone may have written, within limits on what it may cost.

The parsers need time or memory that grows with the square of a dotted key or of a number, and
they recurse on brackets. Each function raises ValueError, with words that can follow a colon.
"""

import json
import re
import tomllib
from itertools import accumulate
from typing import Any

DEPTH_LIMIT = 64  # brackets within brackets, and parts of one dotted key
DIGIT_LIMIT = 100

TOO_DEEP = f"values are nested over the limit of {DEPTH_LIMIT} levels"
TOO_LONG = f"a number is over the limit of {DIGIT_LIMIT} digits"

# A string needs no closing quote here, so that no part of the text is ever searched twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
_LONG_NUMBER = re.compile(rf"[=:,\[]\s*+[-+]?\d[\w.]{{{DIGIT_LIMIT}}}")


def parse_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(within_limits(text))


def parse_json(text: str) -> Any:
    return json.loads(within_limits(text))


def within_limits(text: str) -> str:
    """`text`, if it is safe to hand to a parser of TOML or JSON."""
    bare = _STRING_OR_COMMENT.sub("", text)
    if _LONG_NUMBER.search(f"={bare}"):
        raise ValueError(TOO_LONG)
    if "." * DEPTH_LIMIT in re.sub(r"[^.,=\n]+", "", bare):
        raise ValueError(f"a dotted key is over the limit of {DEPTH_LIMIT} parts")
    steps = (1 if bracket in "[{" else -1 for bracket in re.sub(r"[^][{}]+", "", bare))
    if any(depth > DEPTH_LIMIT for depth in accumulate(steps)):
        raise ValueError(TOO_DEEP)
    return text
