"""Starting a keeper, and standing in for one that died. Both run in a fork of the worker."""

import json
import os
import sys
import time
from pathlib import Path

from radar_fleet.agents.contract import Conclusion
from radar_fleet.protocol import Launch, Record
from radar_fleet.system import processes
from radar_fleet.worker.ending import ending_for, failure, finish, record_traceback, stopped
from radar_fleet.worker.journal import Journal, lock
from radar_fleet.worker.keeper import keep
from radar_fleet.worker.launchers import launcher_for
from radar_fleet.worker.layout import CODE, TAG, Layout, private, read_record, stored_secrets
from radar_fleet.worker.state import KeeperState, read_state

_ENTRY = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from radar_fleet.worker.launching import main; main(sys.argv[2])"
)


def start(layout: Layout, record: Record, launch: Launch, held: int) -> None:
    """Become the attempt's keeper, or hand it to the host's launcher. `held` is its lock."""
    journal = Journal(layout, record, held)
    folder = layout.live / record["attempt"]
    try:
        launcher = launcher_for(layout.settings)
        if launcher and not layout.stop_reason(record["attempt"]):
            with open(folder / "launch", "x", opener=private) as file:
                json.dump([layout.settings, launch, launcher.remote], file)
            argv = [sys.executable, "-I", "-c", _ENTRY, str(CODE), str(folder)]
            if queued := launcher.start(argv, folder, dict(os.environ)):
                journal.add("queued", {"detail": queued})
                journal.flush()
            return
    except Exception as error:
        record_traceback(journal, error, launch["secrets"])
        finish(layout, record, journal, ending_for(record, failure(layout, error)), True)
        return
    keep(layout, record, launch, journal, remote=False)


def main(path: str) -> None:
    """The keeper that a launcher runs."""
    folder = Path(path)
    held, record = lock(folder, wait=True), read_record(folder)
    if held is None or record is None or not (folder / "launch").exists():
        return  # it ran before, or was given up for lost
    settings, launch, remote = json.loads((folder / "launch").read_bytes())
    (folder / "launch").unlink()
    layout = Layout(settings)
    keep(layout, record, launch, Journal(layout, record, held), remote)


def reap(layout: Layout, record: Record, held: int, cursor: int) -> None:
    """Nothing holds the journal's lock, and it has no last event: end the attempt."""
    try:
        _reap(layout, record, held, cursor)
    except Exception as error:  # the next sweep tries again, so only the first is recorded
        journal, folder = Journal(layout, record, held, cursor), layout.live / record["attempt"]
        if not journal.ended and not (folder / "reaping-failed").exists():
            (folder / "reaping-failed").touch()
            record_traceback(journal, error, stored_secrets(folder))


def _reap(layout: Layout, record: Record, held: int, cursor: int) -> None:
    folder = layout.live / record["attempt"]
    reason = layout.stop_reason(record["attempt"])
    if (launcher := launcher_for(layout.settings)) and launcher.is_pending(folder):
        if reason:
            launcher.cancel(folder)
        if not reason or launcher.is_pending(folder):
            _beat_in_queue(layout, record, held, cursor)
            return
    journal = Journal(layout, record, held, cursor)
    if journal.ended:
        return
    state = read_state(folder)
    alone = _end_survivors(record, state)
    os.environ[TAG] = record["incarnation"]
    here = state is not None and state["machine"] == os.uname().nodename
    rebooted = state is not None and here and state["boot"] != processes.boot_id()
    if state and state["question"]:
        conclusion = Conclusion("question", "The agent asked a question.")
    elif reason:
        conclusion = stopped(reason)
    elif launcher and state is None:
        conclusion = Conclusion("fault", "The job was dropped before it started.", "killed")
    else:
        detail = "The host rebooted." if rebooted else "The attempt's keeper died."
        conclusion = Conclusion("fault", detail, "host_lost")
    ending = ending_for(record, conclusion)
    if state:
        ending["session"], ending["usage"] = state["session"], state["usage"]
        ending["message"] = state["question"] or ""
        ending["duration"] = state["written"] - (state["started"] or state["written"])
    finish(layout, record, journal, ending, alone)


def _end_survivors(record: Record, state: KeeperState | None) -> bool:
    """The agent's session finds those that have dropped both their tag and their parent."""
    sessions = set()
    if state and state["agent"] and state["boot"] == processes.boot_id():
        session = state["agent"][0]
        if processes.is_same_session(session, state["written"] + record["heartbeat"]):
            sessions.add(session)

    def find() -> list[processes.Process]:
        found = processes.tagged(TAG, record["incarnation"], sessions)
        sessions.update(each.session for each in found)  # its tagged members may be first to go
        return found

    return processes.end_all(find)


def _beat_in_queue(layout: Layout, record: Record, held: int, cursor: int) -> None:
    """Renew the lease for a keeper that is yet to take its launch."""
    due = time.time() - os.fstat(held).st_mtime >= record["heartbeat"]
    if due and (layout.live / record["attempt"] / "launch").exists():
        journal = Journal(layout, record, held, cursor)
        journal.add("heartbeat", {"verdict": "idle", "source": "scheduler's queue", "quiet": 0})
        journal.flush()
