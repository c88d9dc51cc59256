"""Putting the end of an agent's process into words."""

from collections.abc import Callable

_STEP_LIMIT = 2000


def shorten(text: str, limit: int = _STEP_LIMIT) -> str:
    """At most about `limit` characters. Both ends stay: a command's verdict comes last."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [{len(text) - limit:,} characters cut] {text[-limit // 2 :]}"


def storable(text: str, redact: Callable[[str], str], limit: int = _STEP_LIMIT) -> str:
    """Valid Unicode with no NUL, redacted before it is cut, which could split a secret."""
    return shorten(redact(text.replace("\0", "")), limit).encode(errors="replace").decode()


def exit_sentence(who: str, exit_code: int, stderr: str) -> str:
    how = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
    said = shorten(" ".join(stderr.strip().splitlines()[-3:]), 400)
    return f"{who} {how}: {said}" if said else f"{who} {how}."
