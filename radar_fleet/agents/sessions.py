"""Which of a task's conversations can be resumed on this host, and where their counters stand."""

import contextlib
import json
from pathlib import Path


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before: dict[str, float] = {}
        self._totals: dict[str, float] = {}
        self._kept: tuple[str, dict[str, float]] | None = None

    def take(self, session: str | None) -> str | None:
        """`session` if it can be resumed. If the agent then refuses it, it is not tried again."""
        file = self._folder / f"{session}.totals"
        if session is None or not file.is_file():
            return None
        try:
            totals = {name: float(total) for name, total in json.loads(file.read_bytes()).items()}
            file.unlink()
        except (OSError, ValueError, TypeError, AttributeError):
            return None
        self._before, self._totals = totals, dict(totals)
        return session

    def share(self, counter: str, total: float) -> float:
        """This attempt's part of a counter that runs on through a resumed conversation."""
        self._totals[counter] = total
        before = self._before.get(counter, 0)
        return total - before if total >= before else total

    def keep(self, session: str) -> None:
        if self._kept == (session, self._totals):
            return
        self._kept = (session, dict(self._totals))
        file = self._folder / f"{session}.totals"
        with contextlib.suppress(OSError):  # the next attempt then starts a new conversation
            file.unlink(missing_ok=True)  # never write through a link that the agent left
            with file.open("x") as output:
                json.dump(self._totals, output)
