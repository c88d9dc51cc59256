"""The terminal dashboard."""

from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from radar_fleet.registry.events import changes
from radar_fleet.session import Session, open_session
from radar_fleet.tui.fleet_screen import FleetScreen
from radar_fleet.tui.live import LiveScreen
from radar_fleet.tui.look import THEME
from radar_fleet.views.board import REFRESH


class Dashboard(App[None]):
    TITLE = "radar"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name

    def get_default_screen(self) -> FleetScreen:
        return FleetScreen(self.session)

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        async for _ in changes(self.session.registry, at_least=REFRESH):
            # A screen that is covered catches up when it is shown again.
            for screen in self.screen_stack[-1:]:
                if isinstance(screen, LiveScreen):
                    await screen.reload()


async def run() -> int:
    async with open_session(via="ui") as session:
        app = Dashboard(session)
        await app.run_async()
    return app.return_code or 0
