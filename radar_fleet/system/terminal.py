"""Making untrusted text harmless to a terminal."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
# Controls, the marks that reorder a line, and halves of surrogate pairs.
_ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """`text` with a symbol in place of each character that a terminal would obey."""
    return _ACTIVE.sub(_symbol, text)


def plain(text: str) -> str:
    """The same for reading: a program's colours are dropped, and its returns end lines."""
    if text.isprintable():
        return text
    return visible(_COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def _symbol(found: "re.Match[str]") -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"
