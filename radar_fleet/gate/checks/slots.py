"""Taking turns at the laptop's few places for checks."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

import anyio

Need = Literal["shared", "alone", "background"]

GRACE = 0.05  # seconds that a real check waits before it takes the slot of a background one


@dataclass(eq=False)
class Turn:
    need: Need
    slot: int = -1
    crowded: bool = False  # another check ran during this one
    granted: anyio.Event = field(default_factory=anyio.Event)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Slots:
    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._held: dict[int, Turn] = {}
        self._waiting: list[Turn] = []
        self._background: list[Turn] = []

    @asynccontextmanager
    async def take(self, need: Need) -> AsyncIterator[Turn]:
        """The block of a background turn may be cut short, and is then left without an error."""
        turn = Turn(need)
        queue = self._background if need == "background" else self._waiting
        queue.append(turn)
        try:
            self._grant()
            if need != "background" and not turn.granted.is_set():
                with anyio.move_on_after(GRACE):
                    await turn.granted.wait()
                if not turn.granted.is_set():
                    self._interrupt_background(turn)
            await turn.granted.wait()
            with turn.scope:
                yield turn
        finally:
            if turn.granted.is_set():
                del self._held[turn.slot]
            else:
                queue.remove(turn)
            self._grant()

    def _interrupt_background(self, turn: Turn) -> None:
        """The youngest background check has the least to lose."""
        held = [other for other in self._held.values() if other.need == "background"]
        running = [other for other in held if not other.scope.cancel_called]
        for other in running if turn.need == "alone" else running[-1:]:
            other.scope.cancel()

    def _grant(self) -> None:
        while (queue := self._waiting or self._background) and self._fits(turn := queue[0]):
            turn.slot = min(set(range(self._size())) - self._held.keys())
            for other in self._held.values():
                other.crowded = turn.crowded = True
            self._held[turn.slot] = queue.pop(0)
            turn.granted.set()

    def _fits(self, turn: Turn) -> bool:
        needs = [other.need for other in self._held.values()]
        return not needs or ("alone" not in (turn.need, *needs) and len(needs) < self._size())
