"""The resident worker leaves when its link is dead."""

import subprocess
import sys

IMPATIENT_WORKER = """
from radar_fleet.worker import resident

resident._QUIET = 0.05
resident.serve()
"""


def test_an_idle_worker_leaves_a_link_that_died_without_being_closed():
    command = [sys.executable, "-c", IMPATIENT_WORKER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.close()  # Its input stays open, so only a write can tell it.
        assert worker.wait(timeout=60) == 0
