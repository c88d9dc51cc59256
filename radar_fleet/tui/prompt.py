"""Confirms an action, takes its text and carries it out."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from radar_fleet.errors import RadarError
from radar_fleet.model import parse_task_id
from radar_fleet.session import Session
from radar_fleet.tui.look import styled
from radar_fleet.views import Json
from radar_fleet.views.actions import ACTIONS, perform
from radar_fleet.views.text import line, plain


class Prompt(ModalScreen[None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "confirm", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, session: Session, action: str, subject: Json | None) -> None:
        super().__init__()
        self.session = session
        self.action = action
        self.subject = subject
        self.busy = False
        # Not an Input, which keeps only the first line of a paste.
        self.entry = TextArea(compact=True, highlight_cursor_line=False)
        self.entry.cursor_blink = False
        self.footnote = Static(styled((f"enter {ACTIONS[action].label}   esc Back", "muted")))

    def compose(self) -> ComposeResult:
        action, task = ACTIONS[self.action], self.subject
        with Vertical():
            name = f"{task['id']}: {line(task['title'], 120)}" if task else "the fleet"
            yield Static(styled((f"{action.label} {name}", "bold")))
            if task and self.action == "answer":
                yield VerticalScroll(Static(styled((task["question"], "free"))))
            yield Static(styled((action.effect, "muted")))
            if action.asks:
                self.entry.placeholder = action.asks + " (optional)" * action.optional
                yield self.entry
            yield self.footnote

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.busy

    def action_confirm(self) -> None:
        self.busy = True
        self.footnote.update(styled(("Working on it…", "muted")))
        self.run_worker(self._perform())

    async def _perform(self) -> None:
        task = parse_task_id(self.subject["id"]) if self.subject else None
        seen = self.subject["seen"] if self.subject and ACTIONS[self.action].tied else None
        try:
            said = await perform(self.session, self.action, task, self.entry.text, seen)
        except (RadarError, OSError) as error:
            self.footnote.update(styled((str(error), "bad"), ("\nesc Back", "muted")))
            self.busy = False
        else:
            self.notify(plain(said), markup=False, timeout=60 if "\n" in said else None)
            self.dismiss()
