"""One task: its story, log, diff and evidence."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static, Tab, Tabs

from radar_fleet.errors import RadarError
from radar_fleet.model import parse_task_id
from radar_fleet.session import Session
from radar_fleet.tui.live import LiveScreen
from radar_fleet.tui.look import styled, toned
from radar_fleet.tui.pager import Pager
from radar_fleet.tui.task_text import TABS, note
from radar_fleet.views.story import task_story
from radar_fleet.views.text import line


class TaskScreen(LiveScreen):
    AUTO_FOCUS = "Pager"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "app.pop_screen", "Back"),
        Binding("tab", "turn(1)", "Next tab", priority=True),
        Binding("shift+tab", "turn(-1)", show=False, priority=True),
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
            write = await TABS[tab](self.session, task)
        except RadarError as error:
            write = note(str(error), "red")
        name, title = (f"{task['id']}  ", "accent"), (f"  {line(task['title'])}", "bold")
        self.heading.update(styled(name, toned(task["label"]), title), layout=False)
        self.pager.show(write, anew=tab != self.shown, follow=tab == "log")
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
