"""A pytest plugin: `@pytest.mark.isolated("claude", ...)` runs a test with loopback alone.

The named agents are installed first. Then the test and its function-scoped fixtures run in a
forked process with a network namespace of its own, so nothing they start can reach a real model.
With `ordinary=True` that process gives up root too, and `tmp_path` with it.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import tempfile
import traceback
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.support.ordinary import become_ordinary

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def is_isolated():
    return [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"]


def _is_up(interface):
    with socket.socket() as handle:
        reply = fcntl.ioctl(handle, SIOCSIFFLAGS - 1, struct.pack("16s24x", interface.encode()))
    return struct.unpack_from("16xH", reply)[0] & IFF_UP


def isolate():
    """Move this process, which must have one thread, to a new network namespace."""
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)):
        raise OSError(ctypes.get_errno(), "Cannot make a network namespace")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def pytest_configure(config):
    config.addinivalue_line("markers", "isolated(*needs): runs in a network namespace of its own")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("isolated"):
        return None
    config, hooks = item.config, item.ihook
    hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    config._tmp_path_factory.getbasetemp()  # or each child would make its own
    timeout, _ = signal.setitimer(signal.ITIMER_REAL, 0)  # pytest-timeout's, which the child takes
    with tempfile.TemporaryFile("w+") as reports:
        if (child := os.fork()) == 0:
            _run(item, timeout, reports)
        os.waitpid(child, 0)
        reports.seek(0)
        for data in json.loads(reports.read() or json.dumps([_failure(item, "The test died.")])):
            report = hooks.pytest_report_from_serializable(config=config, data=data)
            hooks.pytest_runtest_logreport(report=report)
    item.session._setupstate.teardown_exact(nextitem)
    hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def _run(item, timeout, output):
    from tests.support.agents import install

    try:
        for marker in item.iter_markers("isolated"):
            for need in marker.args:  # an agent's name, or a function that downloads something
                need() if callable(need) else install(need)
        isolate()
        if any(marker.kwargs.get("ordinary") for marker in item.iter_markers("isolated")):
            become_ordinary()
        signal.setitimer(signal.ITIMER_REAL, timeout)
        reports = runtestprotocol(item, log=False, nextitem=item.parent)
        json.dump([_plain(item, report) for report in reports], output)
    except Exception:
        json.dump([_failure(item, traceback.format_exc())], output)
    finally:
        output.flush()
        os._exit(0)


def _failure(item, text):
    return _plain(item, pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "call"))


def _plain(item, report):
    return item.ihook.pytest_report_to_serializable(config=item.config, report=report)
