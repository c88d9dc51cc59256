"""Which resource a fault pauses, and for how long."""

import shlex
from collections.abc import Sequence

from radar_fleet.config import Host
from radar_fleet.coordinator.patience import HORIZON
from radar_fleet.gate.checks.network_errors import shows_network_trouble
from radar_fleet.model import Attempt, Pause, Resource
from radar_fleet.protocol import Ending

INSTANT = 5.0  # seconds; an agent that fails sooner, having changed nothing, never got to work
BREAKER = 3  # such failures in a row

# The first wait and the longest, in seconds, when the fault itself names no time. Any other fault
# lasts until the user mends it.
_WAITS = {
    "usage_limit": (15 * 60, 60 * 60),
    "outage": (15, 30 * 60),
    "disk_full": (5, 10 * 60),
    "package_index": (2, 2 * 60),
    "setup": (2, 5 * 60),
    "sandbox": (2, 2 * 60),
    "killed": (1, 5 * 60),
    "host_lost": (1, 5 * 60),
}


def with_breaker(attempt: Attempt, ending: Ending, before: Sequence[Attempt]) -> Ending:
    """The ending, as a fault if the agent keeps failing at once on this host whatever the task.

    `before` holds that agent's latest attempts there.
    """
    if ending["outcome"] != "crashed" or ending["commit"] or ending["duration"] > INSTANT:
        return ending
    streak = [earlier.task for earlier in before[: BREAKER - 1] if _failed_at_once(earlier)]
    if len(streak) < BREAKER - 1 or set(streak) == {attempt.task}:
        return ending
    detail = f"It failed at once {BREAKER} times in a row. {ending['detail']}"
    return ending | {"outcome": "fault", "fault": "cannot_start", "detail": detail}


def _failed_at_once(attempt: Attempt) -> bool:
    ran = (attempt.ended_at or 0) - (attempt.started_at or attempt.launched_at)
    failed = attempt.outcome == "crashed" or attempt.fault == "cannot_start"
    return failed and not attempt.commit_id and ran <= INSTANT


def at_fault(used: Resource, ending: Ending) -> Resource | None:
    """The part of what an attempt used that is not to be used again just yet."""
    match ending["fault"]:
        case None | "budget":
            return None
        case "usage_limit":
            return Resource(used.agent)
        case "setup":
            return Resource(host=used.host, project=used.project)
        case "logged_out" | "outage" | "cannot_start" | "sandbox":
            return Resource(used.agent, used.host)
    return Resource(host=used.host)


def pause_for(
    resource: Resource, ending: Ending, host: Host | None, times_before: int, now: float
) -> Pause:
    fault, reason = str(ending["fault"]), ending["detail"]
    if fault == "setup" and shows_network_trouble(reason):
        fault = "package_index"
    if fault not in _WAITS or (fault == "setup" and ending["fix"]):
        mend = ending["fix"] if fault == "setup" else _on_host(host, ending["fix"])
        return Pause(resource, fault, reason, f"{mend or 'radar doctor'} && radar go", now, None)
    first, most = _WAITS[fault]
    # A reset that has passed is believed once: the news may have waited out a closed lid.
    reset = ending["reset_at"]
    is_stale = reset and reset <= now and times_before > 1
    until = reset if reset and not is_stale else now + min(first << times_before, most)
    # No run waits that long, so the report has to bring it to the user.
    fix = "radar run" if until > now + HORIZON else None
    return Pause(resource, fault, reason, fix, now, until)


def _on_host(host: Host | None, command: str | None) -> str | None:
    """`command` as the user would paste it on the laptop."""
    if not command or not host or host.is_local:
        return command
    options = ("-F", str(host.ssh_config)) if host.ssh_config else ()
    # An interactive shell, because that is where nvm and the like put the agent on PATH.
    remote = f"$SHELL -lic {shlex.quote(command)}"
    return shlex.join(["ssh", "-t", *options, host.ssh or host.name, remote])
