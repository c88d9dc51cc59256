"""One task: its story, log, diff and evidence."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static, Tab, Tabs

from radar_fleet.coordinator.session import Session
from radar_fleet.errors import RadarError
from radar_fleet.model import parse_task_id
from radar_fleet.tui.live import LiveScreen
from radar_fleet.tui.look import styled, toned
from radar_fleet.tui.pager import Line, Pager
from radar_fleet.tui.task_text import TABS
from radar_fleet.views.story import task_story
from radar_fleet.views.text import line


class TaskScreen(LiveScreen):
    AUTO_FOCUS = "Pager"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "app.pop_screen", "Back"),
        Binding("tab,right", "turn(1)", "Next tab", priority=True),
        Binding("shift+tab,left", "turn(-1)", show=False, priority=True),
        *(Binding(str(n), f"choose('{name}')", show=False) for n, name in enumerate(TABS, 1)),
    ]

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session)
        self.task_id = parse_task_id(name)
        self.heading = Static(classes="heading")
        self.tabs = Tabs(*(Tab(f"{n} {tab.title()}", id=tab) for n, tab in enumerate(TABS, 1)))
        self.tabs.can_focus = False
        self.pager = Pager()
        self.shown = ""  # the tab that the pager holds

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.tabs, self.pager)
        yield Footer(show_command_palette=False)

    async def load(self) -> None:
        task = await task_story(self.session.registry, self.task_id)
        tab = self.tabs.active or "story"
        try:
            lines = await TABS[tab](self.session, task)
        except RadarError as error:
            lines = [Line(line(str(error)), "bad")]
        used = f"  {task['project']} · {task['attempts']} of {task['cap']} attempts used"
        title = styled((f"{task['id']}  ", "accent"), (line(task["title"]), "bold"))
        self.heading.update(styled(title, "\n", toned(task["label"]), (used, "muted")))
        self.pager.show(lines, anew=tab != self.shown, follow=tab == "log")
        self.shown = tab
        self.aim_at(task)

    async def on_tabs_tab_activated(self) -> None:
        if self.tabs.active != self.shown:
            await self.reload()

    def action_choose(self, tab: str) -> None:
        self.tabs.active = tab

    def action_turn(self, by: int) -> None:
        names = list(TABS)
        self.tabs.active = names[(names.index(self.tabs.active or "story") + by) % len(names)]
