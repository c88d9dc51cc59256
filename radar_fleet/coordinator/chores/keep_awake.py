"""Keeping the laptop from going to sleep by itself while there is work."""

import threading

AFTER = 10.0  # seconds: no machine dozes off sooner, and a short run need not ask

MAY_SLEEP = (
    "This machine could not be kept awake. If it sleeps, agents on other hosts work on, but"
    " nothing starts, is verified or lands."
)


class Awake:
    def __init__(self) -> None:
        self.may_sleep = False  # it runs on a battery, and nothing there took the request
        self._released: threading.Event | None = None

    def keep(self, wanted: bool) -> None:
        if wanted and self._released is None:
            self._released = threading.Event()
            threading.Thread(target=self._hold, args=(self._released,), daemon=True).start()
        elif self._released and not wanted:
            self._released.set()
            self._released = None

    def _hold(self, released: threading.Event) -> None:
        if not released.wait(AFTER):
            # These are slow to load, and a short run needs neither.
            import psutil
            from wakepy import keep

            with keep.running(on_fail="pass") as mode:
                self.may_sleep = not mode.active and psutil.sensors_battery() is not None
                released.wait()
