"""Telling a provider's trouble from the agent's, by the agent's own error events."""

import re
import time

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.agents.contract import Conclusion

_STATUS = re.compile(r"(?:status|HTTP|error code):? (\d{3})\b", re.I)
_LIMIT = re.compile(
    r"usage.limit|quota|credit balance|(out of|insufficient) credits|billing_error", re.I
)
_NO_LOGIN = re.compile(
    r"not logged in|no_credential|authentication_failed|(log|sign)(ging|ing)? in again"
    r"|no (api key found|models available|usable credentials|inference provider|api keys)"
    r"|missing environment variable",
    re.I,
)
_OUTAGE = re.compile(
    r"overloaded|high demand|at capacity|rate.limit|server_error|timed out|timeout|connection"
    r"|unable to connect|stream (disconnected|ended|stalled)|error sending request|fetch failed",
    re.I,
)
_RESET_EPOCH = re.compile(r"resets_at\W+(\d{10})\b")
_RESET_WAIT = re.compile(r"retry-after-ms=(\d{1,13})\b")
_RESET_CLOCK = re.compile(
    r"try again at (?:(\w{3}) (\d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d [AP]M)", re.I
)
_DAY = 24 * 60 * 60


def provider_error(agent: str, status: object, text: str, reset_at: float | None) -> Conclusion:
    if not isinstance(status, int):
        status = int(found[1]) if (found := _STATUS.search(text)) else 0
    reset_at = reset_at or reset_time(text, time.time())
    if status == 402 or (status == 429 and reset_at) or (status < 500 and _LIMIT.search(text)):
        return Conclusion("fault", text, "usage_limit", reset_at=reset_at)
    if status in (401, 403) or _NO_LOGIN.search(text):
        return Conclusion("fault", text, "logged_out", TRAITS[agent].login_fix)
    if status in (408, 429) or status >= 500 or (not status and _OUTAGE.search(text)):
        return Conclusion("fault", text, "outage")
    if status == 404:  # no such model
        return Conclusion("fault", text, "cannot_start")
    return Conclusion("crashed", text)


def failed_start(agent: str, detail: str, said: str) -> Conclusion:
    """The agent gave up before its first turn, so what it `said` cannot be a tool's output."""
    if _NO_LOGIN.search(said):
        return Conclusion("fault", detail, "logged_out", TRAITS[agent].login_fix)
    return Conclusion("fault", detail, "cannot_start")


def reset_time(text: str, now: float) -> float | None:
    """When a limit ends, from the ways in which the agents put it."""
    if found := _RESET_EPOCH.search(text):
        return float(found[1])
    if found := _RESET_WAIT.search(text):
        return now + int(found[1]) / 1000
    if not (found := _RESET_CLOCK.search(text)):
        return None
    # Codex gives the host's local time to the minute, and no date if it is today.
    today = time.strftime("%b %d %Y", time.localtime(now))
    day = " ".join(found.groups()[:3]) if found[1] else today
    try:
        at = time.mktime(time.strptime(f"{day} {found[4]}", "%b %d %Y %I:%M %p")) + 60
    except ValueError:
        return None
    return at + _DAY if not found[1] and at < now - _DAY / 2 else at
