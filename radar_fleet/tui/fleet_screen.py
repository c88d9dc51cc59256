"""The first screen: progress, every task, the hosts and what waits for the user."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer, Input, Static

from radar_fleet.session import Session
from radar_fleet.tui import fleet_text
from radar_fleet.tui.live import LiveScreen
from radar_fleet.tui.prompt import Prompt
from radar_fleet.tui.task_list import TaskList
from radar_fleet.tui.task_screen import TaskScreen
from radar_fleet.views import Json
from radar_fleet.views.board import dashboard


class FleetScreen(LiveScreen):
    AUTO_FOCUS = "TaskList"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", key_display="⏎"),
        # With priority, it moves the focus before the keys that were typed after it are handed out.
        Binding("slash", "filter", "Filter", priority=True),
        Binding("escape", "clear", "Clear filter"),
        Binding("S", "fleet('stop')", "Stop all"),
        Binding("G", "fleet('go')", "Go all"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.fleet: Json | None = None
        self.tasks = TaskList(session)
        self.filter = Input(placeholder="Filter by id, goal, command or project", compact=True)
        self.filter.cursor_blink = self.filter.display = False
        names = ("summary", "nothing", "preview", "hosts", "side-lines", "needs")
        self.panels = {name: Static(id=name) for name in names}
        self.panels["hosts"].border_title = "Hosts"
        self.panels["needs"].border_title = "Needs you"

    def compose(self) -> ComposeResult:
        panels = self.panels
        yield panels["summary"]
        with Horizontal():
            with Vertical(id="tasks") as box:
                box.border_title = "Tasks"
                yield from (self.filter, panels["nothing"], self.tasks, panels["preview"])
            yield Vertical(panels["hosts"], panels["needs"], id="side")
        yield panels["side-lines"]
        yield Footer(show_command_palette=False)

    async def load(self) -> None:
        before, fleet = self.fleet, await dashboard(self.session)
        search = self.filter.value.strip()
        await self.tasks.load(fleet, search)
        self.fleet = fleet
        self.on_resize()
        self.panels["hosts"].update(fleet_text.hosts(fleet))
        self.panels["side-lines"].update(fleet_text.side_lines(fleet))
        self.panels["needs"].update(fleet_text.needs(fleet), layout=False)
        self.panels["nothing"].update(fleet_text.nothing(search), layout=False)
        self.set_class(not self.tasks.total, "empty")
        if not before or before["stop"] != fleet["stop"]:
            self.refresh_bindings()

    def on_resize(self) -> None:
        if self.fleet:
            self.panels["summary"].update(fleet_text.summary(self.fleet, self.app.size.width - 2))

    def on_task_list_moved(self) -> None:
        task = self.tasks.selected
        self.aim_at(task)
        preview = fleet_text.preview(task, self.tasks.now) if task else ""
        self.panels["preview"].update(preview, layout=False)

    async def on_input_changed(self) -> None:
        if self.filter.value.strip() != self.tasks.search:
            await self.reload()

    def on_input_submitted(self) -> None:
        self.filter.display = bool(self.filter.value)
        self.tasks.focus()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "filter":
            return self.focused is not self.filter
        if action == "clear":
            return bool(self.filter.display)
        if action == "fleet":
            latch = self.fleet and self.fleet["stop"]
            return latch != "stop" if parameters == ("stop",) else bool(latch)
        return super().check_action(action, parameters)

    def action_filter(self) -> None:
        self.filter.display = True
        self.set_focus(self.filter)

    def action_clear(self) -> None:
        self.filter.value = ""
        self.on_input_submitted()

    def action_open(self) -> None:
        if self.subject:
            self.app.push_screen(TaskScreen(self.session, self.subject["id"]))

    def action_fleet(self, action: str) -> None:
        self.app.push_screen(Prompt(self.session, action, None))
