"""Which resource a fault pauses, and for how long."""

import shlex

from radar_fleet.config import Config
from radar_fleet.coordinator.backoff import backoff
from radar_fleet.model import Attempt, Resource
from radar_fleet.protocol import Ending
from radar_fleet.registry import attempts, pauses
from radar_fleet.registry.database import Reader, Transaction

HORIZON = 12 * 60 * 60  # a run waits this long at most for a limit to reset or a host to return
INSTANT = 5.0  # seconds; an agent that fails sooner, having changed nothing, never got to work
BREAKER = 3  # such failures in a row

# The first wait and the longest, in seconds, when the fault itself names no time.
_WAITS = {
    "usage_limit": (15 * 60, 60 * 60),
    "outage": (15, 30 * 60),
    "disk_full": (5, 10 * 60),
    "sandbox": (5, 10 * 60),
    "killed": (1, 5 * 60),
    "host_lost": (1, 5 * 60),
}


async def with_breaker(db: Reader, attempt: Attempt, ending: Ending) -> Ending:
    """The ending, as a fault if the agent keeps failing at once on this host whatever the task."""
    if ending["outcome"] != "crashed" or ending["commit"] or ending["duration"] > INSTANT:
        return ending
    where = "agent = ? AND host = ? AND state = 'ended' ORDER BY launched_at DESC LIMIT ?"
    before = await attempts.select(db, where, attempt.agent, attempt.host, BREAKER - 1)
    streak = [earlier.task for earlier in before if _failed_at_once(earlier)]
    if len(streak) < BREAKER - 1 or set(streak) == {attempt.task}:
        return ending
    detail = f"It failed at once {BREAKER} times in a row. {ending['detail']}"
    return ending | {"outcome": "fault", "fault": "cannot_start", "detail": detail}


def _failed_at_once(attempt: Attempt) -> bool:
    ran = (attempt.ended_at or 0) - (attempt.started_at or attempt.launched_at)
    failed = attempt.outcome == "crashed" or attempt.fault == "cannot_start"
    return failed and not attempt.commit_id and ran <= INSTANT


async def pause_for(
    tx: Transaction, config: Config, attempt: Attempt, project: str, ending: Ending
) -> None:
    fault = ending["fault"]
    if fault is None or fault == "budget":
        await pauses.forget_ended(tx, Resource(attempt.agent, attempt.host, project))
        return
    resource = {
        "usage_limit": Resource(attempt.agent),
        "setup": Resource(host=attempt.host, project=project),
    }.get(fault) or Resource(
        attempt.agent if fault in ("logged_out", "outage", "cannot_start") else "", attempt.host
    )
    if fault not in _WAITS:
        fix = _on_host(config, attempt.host, ending["fix"])
        fix = fix or (f"radar doctor --project {project}" if fault == "setup" else "radar doctor")
        await pauses.pause(tx, resource, fault, ending["detail"], fix=f"{fix} && radar go")
        return
    first, most = _WAITS[fault]
    wait = backoff(1 + await pauses.times_paused(tx, resource), first=first, most=most)
    # A reset that has passed is believed once: the news may have waited out a closed lid.
    reset = ending["reset_at"]
    stale = reset and reset <= tx.now and await pauses.times_paused(tx, resource) > 1
    until = reset if reset and not stale else tx.now + wait
    # No run waits that long, so the report has to bring it to the user.
    fix = "radar run" if until > tx.now + HORIZON else None
    await pauses.pause(tx, resource, fault, ending["detail"], fix=fix, until=until)


def _on_host(config: Config, name: str, command: str | None) -> str | None:
    """`command` as the user would paste it on the laptop."""
    host = config.hosts.get(name)
    if not command or not host or host.is_local:
        return command
    options = ("-F", str(host.ssh_config)) if host.ssh_config else ()
    # An interactive shell, because that is where nvm and the like put the agent on PATH.
    remote = f"$SHELL -lic {shlex.quote(command)}"
    return shlex.join(["ssh", "-t", *options, host.ssh or name, remote])
