"""Keeping the tracebacks of the worker's own failures. Its forks have nowhere to print them."""

import os
import traceback
from collections.abc import Iterable

from radar_fleet.errors import RadarError
from radar_fleet.protocol import Step
from radar_fleet.system.secrets import secret_values
from radar_fleet.worker.journal import Journal
from radar_fleet.worker.output import Cleaner


def record_traceback(journal: Journal, error: Exception, secrets: Iterable[str]) -> None:
    """As a step of the attempt, for `radar logs`. An error of our own explains itself."""
    if not isinstance(error, RadarError):
        text = "radar's worker failed.\n" + "".join(traceback.format_exception(error)).rstrip()
        clean = Cleaner([*secrets, *secret_values(os.environ)])
        journal.add("step", Step(kind="error", text=clean(text)))
        journal.flush()
