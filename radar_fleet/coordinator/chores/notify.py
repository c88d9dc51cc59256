"""Telling the user that work waits, that an agent has stalled, or that a run has ended."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import anyio

from radar_fleet.model import State
from radar_fleet.registry import pauses, shown, tasks
from radar_fleet.registry.database import Row
from radar_fleet.registry.tally import headline, tally
from radar_fleet.system.terminal import plain

if TYPE_CHECKING:
    from radar_fleet.coordinator.driver import Driver

TIMEOUT = 15.0  # for all the messages of one pass
LISTED = 10  # items in one message

_KINDS = "'blocked', 'verified', 'paused', 'host_down', 'stall', 'run_ended'"
# Chat services and desktops read tags, mentions and links in a message.
_INERT = str.maketrans("<>@", "\u2039\u203a\uff20")


class Message(NamedTuple):
    event: str  # needs_you, stalled or finished
    title: str
    body: str


class _Progress:
    def __init__(self) -> None:
        self.turn = anyio.Lock()
        self.seen = 0
        self.told: set[Message] = set()


async def notify(driver: "Driver") -> None:
    """Send what is new. A message is marked as sent first, so none is ever sent twice."""
    settings = driver.config.notify
    if not settings.urls and not settings.command:
        return
    db, progress = driver.registry, driver.keep("notify", _Progress)
    with anyio.CancelScope(shield=True):
        async with progress.turn:
            ((notified, last),) = await db.all(
                "SELECT notified, (SELECT ifnull(max(id), 0) FROM events) FROM fleet"
            )
            rows = await db.all(
                f"SELECT * FROM events WHERE id > ? AND id <= ? AND +kind IN ({_KINDS})",
                *(max(notified, progress.seen), last),
            )
            found = [await _message(driver, row, progress.told) for row in rows]
            if messages := _gathered(list(dict.fromkeys(filter(None, found)))):
                async with db.transaction() as tx:
                    await tx.execute("UPDATE fleet SET notified = ?", last)
            progress.seen = last
            async with anyio.create_task_group() as group:
                if messages and settings.command:
                    group.start_soon(_to_command, driver, settings.command, messages)
                for url in settings.urls if messages else ():
                    group.start_soon(_to_service, driver, url, messages)


def _quoted(text: str, most: int = 300) -> str:
    text = " ".join(plain(text[: most + 1]).split()).translate(_INERT).replace("](", "] (")
    return text if len(text) <= most else f"{text[:most]}…"


async def _message(driver: "Driver", event: Row, told: set[Message]) -> Message | None:
    """What to say about an event, unless it has been dealt with since."""
    db, kind = driver.registry, event["kind"]
    if kind == "run_ended":
        return await _finished(driver, event)
    if event["task"] is None:
        message = await _about_resource(driver, event)
        # A pause is renewed at each recheck, and a poor link drops all night.
        if message is None or (key := message._replace(body="")) in told:
            return None
        told.add(key)
        return message
    task = await tasks.get(db, event["task"])
    name, about = task.name, f"{task.name} {_quoted(task.title, 100)}"
    if kind == "blocked" and task.state is State.BLOCKED:
        title = f"{name} has a question" if task.question else f"{name} is blocked"
        why = _quoted(task.question or task.reason or "")
        return Message("needs_you", title, f"{about}\n{why}\n{plain(shown.command(task) or '')}")
    if kind == "verified" and task.state is State.VERIFIED:
        if (await driver.session.project(task.project)).deliver == "review":
            body = f"{about}\nradar task diff {name}"
            return Message("needs_you", f"{name} is ready for review", body)
    elif kind == "stall" and task.state is State.WORKING:
        return Message("stalled", f"{name} has stalled", f"{about}\nradar inspect {name}")
    return None


async def _about_resource(driver: "Driver", event: Row) -> Message | None:
    db, data = driver.registry, json.loads(event["data"] or "{}")
    if event["kind"] == "host_down":
        host = data.get("host")
        if problem := await db.value("SELECT problem FROM hosts WHERE name = ?", host):
            body = f"{host}: {_quoted(problem)}\nradar doctor"
            return Message("needs_you", f"{host} cannot be reached", body)
    for pause in await pauses.active(db):
        if str(pause.resource) == data.get("resource") and pause.fix:
            body = f"{pause.resource}: {_quoted(pause.reason)}\n{plain(pause.fix)}"
            return Message("needs_you", f"{pause.resource} is paused", body)
    return None


async def _finished(driver: "Driver", event: Row) -> Message | None:
    started = await driver.registry.value("SELECT max(at) FROM events WHERE kind = 'run_started'")
    if started is None or started > event["at"]:
        return None
    counts = await tally(driver.registry, started)
    if not counts["total"]:  # a nightly run that found nothing to do
        return None
    left = [f"{counts[s]} {s}" for s in ("blocked", "parked", "verified", "open") if counts[s]]
    body = f"{', '.join([headline(counts), *left])}\nradar report"
    return Message("finished", f"run finished, {headline(counts)}", body)


def _gathered(messages: list[Message]) -> list[Message]:
    """One message for each kind of event, so that a burst rings once."""
    gathered = []
    for event, many in (("needs_you", "things need you"), ("stalled", "tasks have stalled")):
        alike = [message for message in messages if message.event == event]
        if len(alike) > 1:
            more = [f"and {len(alike) - LISTED} more: radar status"] * (len(alike) > LISTED)
            body = "\n\n".join([message.body for message in alike[:LISTED]] + more)
            alike = [Message(event, f"{len(alike)} {many}", body)]
        gathered += alike
    gathered += [message for message in messages if message.event == "finished"]
    return [message._replace(title=f"radar: {message.title}") for message in gathered]


async def _to_command(driver: "Driver", command: str, messages: list[Message]) -> None:
    problem = f"took over {TIMEOUT:.0f} s"
    with anyio.move_on_after(TIMEOUT):
        try:
            codes = [await _run(command, message) for message in messages]
        except OSError as error:
            problem = f"could not start: {error.strerror}"
        else:
            if not any(codes):
                return
            problem = f"exited with {max(codes, key=abs)}"
    await driver.registry.log("notify_failed", f"The notify command {problem}.")


async def _run(command: str, message: Message) -> int:
    words = {f"RADAR_{name.upper()}": value for name, value in message._asdict().items()}
    async with await anyio.open_process(
        ["bash", "-c", command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **words},
        start_new_session=True,
    ) as process:
        assert process.stdin
        try:
            with suppress(anyio.BrokenResourceError, ConnectionError):
                await process.stdin.send(f"{message.title}\n{message.body}\n".encode())
                await process.stdin.aclose()
            return await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


async def _to_service(driver: "Driver", url: str, messages: list[Message]) -> None:
    problem: str | None = f"took over {TIMEOUT:.0f} s"
    with anyio.move_on_after(TIMEOUT):
        problem = await anyio.to_thread.run_sync(_apprise, url, messages, abandon_on_cancel=True)
    if problem:
        # The rest of the URL is a secret.
        place = driver.config.notify.urls.index(url) + 1
        await driver.registry.log("notify_failed", f"Notify URL {place} {problem}.")


def _apprise(url: str, messages: list[Message]) -> str | None:
    import apprise

    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not service.add(url):
        return "is not one that apprise knows"
    text = apprise.NotifyFormat.TEXT
    sent = [service.notify(m.body, m.title, body_format=text) for m in messages]
    return None if all(sent) else "did not take a message"
