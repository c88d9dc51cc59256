"""Styled lines for a terminal. Every text that enters a page is made harmless on the way in."""

import time
from collections.abc import Sequence
from itertools import pairwise

from rich._wrap import divide_line  # all of Text.wrap that we need, without a Console's imports
from rich.style import Style

from radar_fleet.views import Json
from radar_fleet.views.text import cells, cut, last_lines, line, plain

Span = tuple[str, str]  # text and its style: in rich's words

# For the states of tasks and hosts, verdicts, results and tones.
COLOURS = {
    word: style
    for style, words in {
        "green": "landed verified closed good pass up busy",
        "red": "blocked bad fail down dead error stop stranded host",
        "yellow": "question review held parked paused pause outage stall behind free draining idle",
        "blue": "working claimed live",
        "dim": "cancelled overridden waiting unknown",
    }.items()
    for word in words.split()
}

_STEPS = {"tool": ("> ", "cyan"), "error": ("! ", "red"), "info": ("  ", "dim"), "text": ("  ", "")}

RESULT_LINES = 4
NARROWEST = 40
UNBOUND_CELL = 200  # columns that a cell may fill where lines have no end


def paint(text: str, style: str) -> str:
    return Style.parse(style).render(text) if text.strip() else text


def coloured(word: str) -> Span:
    return word, COLOURS.get(word, "")


class Page:
    """With no `width`, as in a pipe, no line is broken."""

    def __init__(self, width: int | None = None) -> None:
        self.width = width and max(width, NARROWEST)
        self.lines: list[list[Span]] = []

    def render(self, colour: bool) -> str:
        return "".join(
            "".join(paint(*span) if colour else span[0] for span in spans).rstrip() + "\n"
            for spans in self.lines
        )

    def heading(self, title: str, note: str = "") -> None:
        self.gap()
        self.row((title, "bold"), (note, "dim"))

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append([])

    def row(self, *spans: Span, indent: int = 0) -> None:
        """One line, cut at its end if it must be."""
        self.table([[span for span in spans if span[0]]], indent=indent)

    def text(self, text: str, style: str = "", indent: int = 0, lead: Span = ("", "")) -> None:
        """Wrapped text, which hangs beside `lead`."""
        margin = (" " * indent + lead[0], lead[1])
        for part in self._wrapped(text, len(margin[0])):
            self.lines.append([margin, (part, style)])
            margin = (" " * len(margin[0]), "")

    def quote(self, text: str, indent: int = 0, most: int | None = None) -> None:
        """Somebody's words behind a bar, so that they cannot pass for ours."""
        parts = self._wrapped(text if most is None else text[: most * 400], indent + 2)
        if most is not None and len(parts) > most:
            parts[most - 1 :] = [line(parts[most - 1] + " …", self._width_after(indent + 2))]
        self.lines += [[(" " * indent + "│ ", "dim"), (part, "")] for part in parts]

    def output(self, text: str, most: int, indent: int = 0) -> None:
        """The last lines of what a program printed."""
        space = self._width_after(indent + 2)
        for part in last_lines(text, most):
            self.lines.append(
                [(" " * indent + "│ ", "dim"), (cut(part.expandtabs(4), space), "dim")]
            )

    def command(self, command: str, indent: int = 0, prompt: str = "$ ") -> None:
        """Never cut or broken, so that it can be pasted."""
        for number, part in enumerate(plain(command).split("\n")):
            margin = " " * indent + ("  " if number else prompt)
            self.lines.append([(margin, "dim"), (part, "cyan")])

    def step(self, step: Json) -> None:
        """One thing that an agent did."""
        when = time.strftime("%H:%M:%S ", time.localtime(step["at"]))
        if step["kind"] == "result":
            self.output(step["text"], RESULT_LINES, len(when) + 2)
        else:
            sign, style = _STEPS.get(step["kind"], _STEPS["info"])
            self.text(step["text"], style, lead=(when + sign, "dim"))

    def table(self, rows: Sequence[Sequence[Span]], indent: int = 0) -> None:
        """Aligned columns. Empty ones are left out, and the widest give way to fit."""
        # rich's Table needs 0.3 ms for a row, which is half a minute for a long `task list`.
        rows = [[(line(text, UNBOUND_CELL), style) for text, style in row] for row in rows]
        widths = [max(cells(text) for text, _ in column) for column in zip(*rows, strict=True)]
        if self.width:
            space = self.width - indent - 2 * (sum(map(bool, widths)) - 1)
            while sum(widths) > space and max(widths) > 1:
                widths[widths.index(max(widths))] -= 1
        for row in rows:
            spans = [(" " * indent, "")]
            for (text, style), width in zip(row, widths, strict=True):
                if width:
                    text = cut(text, width)
                    spans += [(text, style), (" " * (width - cells(text) + 2), "")]
            self.lines.append(spans[:-1])

    def _width_after(self, indent: int) -> int:
        return self.width - indent if self.width else UNBOUND_CELL

    def _wrapped(self, text: str, indent: int) -> list[str]:
        rows = plain(text).expandtabs(4).strip("\n").split("\n")
        if not self.width:
            return rows
        space = max(self.width - indent, 10)
        return [
            row[start:end].rstrip()
            for row in rows
            for start, end in pairwise([0, *divide_line(row, space), len(row)])
        ]
