"""Scrolls a long page, and draws only the lines in view."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from radar_fleet.tui.look import strip, styled
from radar_fleet.views.page import Page
from radar_fleet.views.text import cells

Writer = Callable[[Page], None]


class Pager(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
        Binding("left", "page_left", show=False),
        Binding("right", "page_right", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.page = Page()
        self._write: Writer = lambda page: None
        self._follow = False

    def show(self, write: Writer, *, anew: bool, follow: bool) -> None:
        """With `follow`, the end stays in view unless the reader has scrolled away from it."""
        self._write = write
        self._follow = follow and (anew or self.scroll_y >= self.max_scroll_y)
        if anew:
            self.scroll_to(0, 0, animate=False, immediate=True)
        self._lay_out()

    def on_resize(self) -> None:
        if self.page.width != Page(self.scrollable_content_region.width).width:
            self._lay_out()

    def _lay_out(self) -> None:
        if not (width := self.scrollable_content_region.width):
            return
        page = Page(width)
        self._write(page)
        if (page.width, page.lines) == (self.page.width, self.page.lines):
            return
        self.page = page
        widest = max((sum(cells(text) for text, _ in spans) for spans in page.lines), default=0)
        self.virtual_size = Size(widest, len(page.lines))
        if self._follow:
            self.scroll_end(animate=False, x_axis=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        spans = self.page.lines[top + y] if top + y < len(self.page.lines) else []
        right = left + self.scrollable_content_region.width
        return strip(self, styled(*spans), self.rich_style, right).crop(left, right)
