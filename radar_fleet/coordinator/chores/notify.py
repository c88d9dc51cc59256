"""Telling the user that work waits, that an agent has stalled, or that a run has ended."""

import json
import os
import signal
import subprocess
from collections.abc import Awaitable
from contextlib import suppress
from typing import NamedTuple

import anyio

from radar_fleet import wording
from radar_fleet.model import State, Task, holds
from radar_fleet.registry import events, fleet, pauses, tasks
from radar_fleet.registry.database import Reader, Row
from radar_fleet.registry.tally import headline, tally
from radar_fleet.session import Session
from radar_fleet.system.terminal import plain

TIMEOUT = 15.0  # for all the messages of one pass
LISTED = 10  # items in one message

_KINDS = ("blocked", "verified", "paused", "host_down", "stall", "run_ended")
# Chat services and desktops read tags, mentions and links in a message.
_INERT = str.maketrans("<>@", "\u2039\u203a\uff20")


class Message(NamedTuple):
    event: str  # needs_you, stalled or finished
    title: str
    body: str


class Notifier:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._turn = anyio.Lock()
        self._seen = 0
        self._told: set[Message] = set()

    async def notify(self) -> None:
        """Send what is new. A message is marked as sent first, so none is ever sent twice."""
        settings, db = self._session.config.notify, self._session.registry
        if not settings.urls and not settings.command:
            return

        async def send(problem: Awaitable[str | None], where: str) -> None:
            if said := await problem:
                await db.log("notify_failed", f"{where} {said}.")

        with anyio.CancelScope(shield=True):
            async with self._turn, anyio.create_task_group() as group:
                if not (messages := await self._take_news()):
                    return
                if command := settings.command:
                    group.start_soon(send, _to_command(command, messages), "The notify command")
                # A URL holds a secret, so it is named by its place.
                for place, url in enumerate(settings.urls, 1):
                    group.start_soon(send, _to_service(url, messages), f"Notify URL {place}")

    async def _take_news(self) -> list[Message]:
        db = self._session.registry
        first, last = max(await fleet.notified(db), self._seen), await events.last_id(db)
        found = [await self._message(row) for row in await events.between(db, first, last, _KINDS)]
        if messages := _gathered(list(dict.fromkeys(filter(None, found)))):
            async with db.transaction() as tx:
                await fleet.set_notified(tx, last)
        self._seen = last
        return messages

    async def _message(self, event: Row) -> Message | None:
        """What to say about an event, unless it has been dealt with since."""
        db = self._session.registry
        if event["kind"] == "run_ended":
            return await _finished(db, event)
        if event["task"]:
            return _about_task(await tasks.get(db, event["task"]), event["kind"])
        message = await _about_resource(db, event)
        # A pause is renewed at each recheck, and a poor link drops all night.
        if message is None or (key := message._replace(body="")) in self._told:
            return None
        self._told.add(key)
        return message


def _quoted(text: str, most: int = 300) -> str:
    text = " ".join(plain(text[: most + 1]).split()).translate(_INERT).replace("](", "] (")
    return text if len(text) <= most else f"{text[:most]}…"


def _about_task(task: Task, kind: str) -> Message | None:
    name, about = task.name, f"{task.name} {_quoted(task.title, 100)}"
    if kind == "blocked" and task.state is State.BLOCKED:
        title = f"{name} has a question" if task.question else f"{name} is blocked"
        reason, fix = wording.standing(task)
        why = _quoted(task.question or reason or "")
        return Message("needs_you", title, f"{about}\n{why}\n{plain(fix or '')}")
    if kind == "verified" and isinstance(task.hold, holds.Review):
        return Message(
            "needs_you", f"{name} is ready for review", f"{about}\nradar task diff {name}"
        )
    if kind == "stall" and task.state is State.WORKING:
        return Message("stalled", f"{name} has stalled", f"{about}\nradar inspect {name}")
    return None


async def _about_resource(db: Reader, event: Row) -> Message | None:
    data = json.loads(event["data"] or "{}")
    if event["kind"] == "host_down":
        host = data["host"]
        if problem := (await fleet.known_hosts(db))[host].problem:
            body = f"{host}: {_quoted(problem)}\nradar doctor"
            return Message("needs_you", f"{host} cannot be reached", body)
    for pause in await pauses.active(db):
        if str(pause.resource) == data.get("resource") and pause.fix:
            body = f"{pause.resource}: {_quoted(pause.reason)}\n{plain(pause.fix)}"
            return Message("needs_you", f"{pause.resource} is paused", body)
    return None


async def _finished(db: Reader, event: Row) -> Message | None:
    started = await events.last_at(db, "run_started")
    if started is None or started > event["at"]:
        return None
    counts = await tally(db, started)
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


async def _to_command(command: str, messages: list[Message]) -> str | None:
    """Returns what went wrong, as does the next."""
    with anyio.move_on_after(TIMEOUT):
        try:
            codes = [await _run(command, message) for message in messages]
        except OSError as error:
            return f"could not start: {error.strerror}"
        return f"exited with {max(codes, key=abs)}" if any(codes) else None
    return f"took over {TIMEOUT:.0f} s"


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


async def _to_service(url: str, messages: list[Message]) -> str | None:
    with anyio.move_on_after(TIMEOUT):
        return await anyio.to_thread.run_sync(_apprise, url, messages, abandon_on_cancel=True)
    return f"took over {TIMEOUT:.0f} s"


def _apprise(url: str, messages: list[Message]) -> str | None:
    import apprise  # slow to load, and few runs need it

    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not service.add(url):
        return "is not one that apprise knows"
    text = apprise.NotifyFormat.TEXT
    sent = [service.notify(m.body, m.title, body_format=text) for m in messages]
    return None if all(sent) else "did not take a message"
