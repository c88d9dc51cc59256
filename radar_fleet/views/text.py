"""Words for numbers and times, and untrusted text fitted to a line."""

import re
import time

from rich.cells import cell_len, set_cell_size

from radar_fleet.system.terminal import plain as plain
from radar_fleet.views import Json

cells = cell_len  # how many columns of a terminal a text fills

LINE_LIMIT = 2000  # characters that one line can ever show
_SEARCHED = 20_000  # characters at the end of an output

# How test runners and compilers start the line that says what went wrong.
_CAUSE = re.compile(
    r"\s*(E  |FAILED |not ok |--- FAIL|● |radar: |assertion .*failed|thread .* panicked"
    r"|\w*Error\b|error(\[\w+\])?: (?!test failed|could not compile))"
)


def line(text: str, width: int | None = None) -> str:
    """`text` as one harmless line of at most `width` columns."""
    words = plain(text[: 2 * LINE_LIMIT]).split()
    return cut(" ".join(words), LINE_LIMIT if width is None else width)


def cut(text: str, width: int) -> str:
    return text if cells(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def last_lines(text: str, most: int) -> list[str]:
    """The end of a program's output, or from its last word on a cause if totals follow that."""
    rows = [row for row in plain(text[-_SEARCHED:]).split("\n") if row.strip()]
    causes = [at for at, row in enumerate(rows) if _CAUSE.match(row[:LINE_LIMIT])]
    start = max(min(len(rows) - most, *causes[-1:], len(rows)), 0)
    return rows[start : start + most]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    """A short measured time has tenths. An age, which is given as an int, has none."""
    whole = max(round(seconds), 0)
    if 0 < seconds < 9.95 and not isinstance(seconds, int):
        return f"{seconds:.1f}s"
    if whole < 60:
        return f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m"
    if whole < 48 * 3600:
        return f"{whole // 3600}h {whole // 60 % 60:02}m"
    return f"{whole // 86400}d"


def ago(at: float, now: float | None = None) -> str:
    return f"{span(int((now or time.time()) - at))} ago"


def clock(at: float) -> str:
    """Local time, with as much of the date as a reader needs today."""
    then, now = time.localtime(at), time.localtime()
    if then[:3] == now[:3]:
        return time.strftime("%H:%M", then)
    near = abs(time.time() - at) < 6 * 86400
    return time.strftime("%a %H:%M" if near else "%Y-%m-%d %H:%M", then)


def money(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:,.2f}"


def amount(number: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return str(number)


def worker_line(attempt: Json) -> str:
    model = f" ({attempt['model']})" if attempt.get("model") else ""
    return f"{attempt['agent']}{model} on {attempt['host']}"


def attempt_facts(attempt: Json) -> list[str]:
    """When it started, how long it took, and what it used."""
    start, end = attempt["launched_at"], attempt["ended_at"]
    facts = [clock(start), span(end - start if end else int(time.time() - start))]
    if attempt["cost_usd"] is not None:
        facts.append(money(attempt["cost_usd"]))
    if tokens := (attempt["input_tokens"] or 0) + (attempt["output_tokens"] or 0):
        facts.append(f"{amount(tokens)} tokens")
    return facts


def size_line(size: Json | None) -> str:
    return f"+{size['added']} -{size['removed']}" if size else ""


def spend_line(spend: Json) -> str:
    """What attempts used. An unknown cost is said to be so, and never counted as zero."""
    if not spend["attempts"]:
        return "nothing"
    attempts = count(spend["attempts"], "attempt")
    if spend["cost_usd"] is None:
        parts = [f"{attempts} of unknown cost"]
    elif spend["unpriced"]:
        priced = count(spend["attempts"] - spend["unpriced"], "attempt")
        parts = [f"{money(spend['cost_usd'])} for {priced}, {spend['unpriced']:,} more unpriced"]
    else:
        parts = [f"{money(spend['cost_usd'])} for {attempts}"]
    if tokens := spend["input_tokens"] + spend["output_tokens"]:
        parts.append(f"{amount(tokens)} tokens")
    return ", ".join(parts)


def budget_line(budget: Json) -> str:
    spent, most = money(budget["spent_usd"]), money(budget["budget_usd"])
    return f"{budget['agent']} has used {spent} of its {most} API budget"


def counts_line(counts: Json) -> str:
    """Where the tasks are that have not landed."""
    states = ("working", "claimed", "verified", "closed", "open", "blocked", "parked")
    shown = (*states, "overridden", "cancelled")
    return ", ".join(f"{counts[state]:,} {state}" for state in shown if counts[state])
