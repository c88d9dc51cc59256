"""A list of all tasks that holds only those near the window, so that its length costs nothing."""

from typing import ClassVar

import anyio
from rich.cells import set_cell_size
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from radar_fleet.session import Session
from radar_fleet.tui.look import strip, styled, toned
from radar_fleet.views import Json
from radar_fleet.views.board import GROUPS, badge, standing
from radar_fleet.views.text import cells, line

ORDER = ("held", "working", "gate", "open", "done", "cancelled")
TITLE_LEAST, TITLE_MOST, NOTE = 28, 64, 43  # columns
MARGIN = 60  # rows that are held on each side of the window


class TaskList(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("end", "move(1_000_000_000)", show=False),
        Binding("home", "move(-1_000_000_000)", show=False),
    ]

    class Moved(Message):
        """The cursor may be on another task now."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.db = session.registry
        self.search = ""
        self.now = 0.0
        self.cursor = 0
        self.id_width = 0
        self.counts = dict.fromkeys(ORDER, 0)
        self.rows: dict[int, Json] = {}
        self._turn = anyio.Lock()

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def selected(self) -> Json | None:
        return self.rows.get(self.cursor)

    async def load(self, fleet: Json, search: str) -> None:
        async with self._turn:
            before = self.selected
            if search != self.search:
                self.search, self.cursor, before = search, 0, None
                self.scroll_home(animate=False, immediate=True)
            self.now = fleet["now"]
            self.id_width = max(len(f"T{sum(fleet['groups'].values())}"), 4)
            self.counts = {
                name: await GROUPS[name].size(self.db, search) if search else fleet["groups"][name]
                for name in ORDER
            }
            self.virtual_size = Size(0, self.total)
            await self._fetch(self.scroll_offset.y)
            # The cursor stays with its task for as long as that is in view.
            top = self.scroll_offset.y
            for index in range(top, top + self.size.height):
                if before and index in self.rows and self.rows[index]["id"] == before["id"]:
                    self.cursor = index
            self.cursor = max(0, min(self.cursor, self.total - 1))
        self.post_message(self.Moved())

    async def _fetch(self, top: int) -> None:
        start, stop = max(0, top - MARGIN), top + self.app.size.height + MARGIN
        rows: dict[int, Json] = {}
        first = 0  # the index of the group's first task
        for name, count in self.counts.items():
            low, high = max(start, first), min(stop, first + count)
            if low < high:
                page = await GROUPS[name].page(self.db, high - low, low - first, self.search)
                rows.update(enumerate(page, low))
            first += count
        self.rows = rows
        self.refresh()

    async def _load_visible(self) -> None:
        async with self._turn:
            top = self.scroll_offset.y
            if not self.rows.keys() >= set(range(top, min(top + self.size.height, self.total))):
                await self._fetch(top)
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        top = self.scroll_offset.y
        self.cursor = max(top, min(self.cursor, top + self.size.height - 1))
        self.call_later(self._load_visible)

    async def on_resize(self) -> None:
        await self._load_visible()

    async def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, self.total - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
        self.refresh()
        await self._load_visible()

    async def action_page(self, pages: int) -> None:
        await self.action_move(pages * self.size.height)

    async def on_click(self, event: events.Click) -> None:
        await self.action_move(self.scroll_offset.y + event.y - self.cursor)
        if event.chain == 2:
            await self.run_action("screen.open")

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if task := self.rows.get(index):
            chosen = index == self.cursor
            style = self.get_component_rich_style("cursor") if chosen else self.rich_style
            return strip(self, self._row(task, chosen, width), style, width)
        return Strip.blank(width, self.rich_style)

    def _row(self, task: Json, chosen: bool, width: int) -> Text:
        name = f" {task['id']:<{self.id_width}} "
        space = max(width - len(name) - 13, 10)
        note = standing(task, self.now)
        if space >= TITLE_LEAST + NOTE:
            title = min(space - NOTE, TITLE_MOST)
        else:
            # Only who works on it is worth room beside the title. The preview has the rest.
            note = line(note.partition(" · ")[0], space // 2) if task["running"] else ""
            title = space - cells(note) - 1
        return styled(
            ("▌" if chosen else " ", "accent"),
            (name, "muted"),
            toned(badge(task), 11),
            (set_cell_size(line(task["title"], title - 2), title), "bold" if chosen else ""),
            (line(note, space - title), "muted"),
        )
