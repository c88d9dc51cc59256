"""What the screens share: they follow the registry, and have a key for each action."""

from typing import ClassVar

import anyio
from textual.binding import Binding, BindingType
from textual.screen import Screen

from radar_fleet.session import Session
from radar_fleet.tui.prompt import Prompt
from radar_fleet.views import Json
from radar_fleet.views.actions import ACTIONS

KEYS = {
    "answer": "a",
    "done": "d",
    "stop": "s",
    "go": "g",
    "recover": "r",
    "reopen": "o",
    "cancel": "c",
}


class LiveScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"act('{name}')", ACTIONS[name].label) for name, key in KEYS.items()
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.subject: Json | None = None  # the task that the keys act on
        self._turn = anyio.Lock()

    async def load(self) -> None:
        """Read the views and show them."""
        raise NotImplementedError

    async def reload(self) -> None:
        async with self._turn:
            if self.is_mounted and self.is_attached:
                await self.load()

    async def on_screen_resume(self) -> None:
        await self.reload()

    def aim_at(self, task: Json | None) -> None:
        before, self.subject = self.subject, task
        if (before and before["actions"]) != (task and task["actions"]):
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "act" or bool(self.subject and parameters[0] in self.subject["actions"])

    def action_act(self, action: str) -> None:
        self.app.push_screen(Prompt(self.session, action, self.subject))
