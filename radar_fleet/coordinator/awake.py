"""Keeping the laptop from going to sleep by itself while there is work."""

import threading

_AFTER = 10.0  # seconds: no machine dozes off sooner, and a short run need not ask


class Awake:
    def __init__(self) -> None:
        self._released: threading.Event | None = None

    def keep(self, wanted: bool) -> None:
        if wanted and self._released is None:
            self._released = threading.Event()
            threading.Thread(target=_hold, args=(self._released,), daemon=True).start()
        elif self._released and not wanted:
            self._released.set()
            self._released = None


def _hold(released: threading.Event) -> None:
    if not released.wait(_AFTER):
        from wakepy import keep

        with keep.running(on_fail="pass"):
            released.wait()
