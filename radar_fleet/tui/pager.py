"""Scrolls long text, and draws only the lines in view."""

from typing import ClassVar, NamedTuple

from rich.cells import chop_cells
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from radar_fleet.tui.look import styled
from radar_fleet.views.text import cells


class Line(NamedTuple):
    """`text` is one harmless line. It wraps beside `lead`, which may name what it is."""

    text: str = ""
    style: str = ""
    lead: Text = Text()


def strip(widget: Widget, text: Text, style: Style, width: int) -> Strip:
    return Strip(text.render(widget.app.console)).adjust_cell_length(width).apply_style(style)


def _wrap(text: str, width: int) -> list[str]:
    """Breaks at a space where there is one, and drops nothing."""
    rows: list[str] = []
    start = 0
    while start < len(text):
        row = text[start : start + width]
        if cells(row) > width:
            row = chop_cells(row, width)[0]
        if start + len(row) < len(text) and (space := row.rfind(" ")) > len(row) // 2:
            row = row[: space + 1]
        rows.append(row)
        start += len(row)
    return rows or [""]


class Pager(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._rows: list[Line] = []
        self._follow = False

    def show(self, lines: list[Line], *, anew: bool, follow: bool) -> None:
        """With `follow`, the end stays in view unless the reader has scrolled away from it."""
        if anew or lines != self.lines:
            self._follow = follow and (anew or self.is_vertical_scroll_end)
            self.lines = lines
            if anew:
                self.scroll_home(animate=False, immediate=True)
            self.on_resize()

    def on_resize(self) -> None:
        if not (width := self.scrollable_content_region.width):
            return
        self._rows = []
        for line in self.lines:
            indent = len(line.lead)
            first, *rest = _wrap(line.text.expandtabs(4), max(width - indent - 1, 10))
            self._rows.append(Line(first, line.style, line.lead))
            self._rows += [Line(" " * indent + row, line.style) for row in rest]
        self.virtual_size = Size(0, len(self._rows))
        if self._follow:
            self.scroll_end(animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        text, style, lead = self._rows[index] if index < len(self._rows) else Line()
        width = self.scrollable_content_region.width
        return strip(self, styled(lead, (text, style)), self.rich_style, width)
