"""What `radar run` shows while it works: events as lines, over a live summary on a terminal."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from radar_fleet.cli.screen import has_colour, is_terminal, new_page, print_page
from radar_fleet.registry.events import changes, last_id
from radar_fleet.session import Session
from radar_fleet.views import Json
from radar_fleet.views.page import Page
from radar_fleet.views.status import status
from radar_fleet.views.status_page import add_pauses, add_progress, add_running
from radar_fleet.views.steps import events
from radar_fleet.views.text import clock

BATCH = 1000

_QUIET = {"opened", "started", "claimed", "run_started", "run_ended", "published"}
_STYLES = {
    **dict.fromkeys(("verified", "resumed", "host_up", "outage_ended"), "green"),
    **dict.fromkeys(("sent_back", "blocked", "error", "host_down", "refused", "settings"), "red"),
    **dict.fromkeys(
        ("fault", "outage", "stall", "paused", "parked", "lapsed", "held", "behind"), "yellow"
    ),
    "landed": "bold green",
}


async def show_progress(session: Session, since: float) -> None:
    """Runs until it is cancelled. A reader that leaves or stops reading never holds up the run."""
    with suppress(BrokenPipeError):
        if is_terminal():
            await _live(session, since)
        else:
            await _follow(session, lambda page: anyio.to_thread.run_sync(print_page, page))


async def _follow(
    session: Session, show: Callable[[Page], Awaitable[None]], at_least: float | None = None
) -> None:
    db = session.registry
    with anyio.CancelScope(shield=True):
        seen = await last_id(db)

    async def show_news() -> None:
        nonlocal seen
        page = new_page()
        with anyio.CancelScope(shield=True):
            while batch := await events(db, after=seen, limit=BATCH):
                seen = batch[-1]["id"]
                for event in batch:
                    _add_event(page, event)
            await show(page)

    try:
        async for _ in changes(db, at_least=at_least):
            await show_news()
    except anyio.get_cancelled_exc_class():
        await show_news()
        raise


def _add_event(page: Page, event: Json) -> None:
    if (kind := event["kind"]) not in _QUIET:
        text = event["text"] + (f": {event['title']}" if kind in ("dispatched", "landed") else "")
        when, task = (clock(event["at"]), "dim"), (event["task"] or "", "bold")
        page.row(when, task, (text, _STYLES.get(kind, "")))


async def _live(session: Session, since: float) -> None:
    # These are slow to load, and only a terminal needs them.
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(no_color=not has_colour())

    def text(page: Page) -> Text:
        return Text.from_ansi(page.render(has_colour()).removesuffix("\n"), no_wrap=True)

    def draw(news: Page, summary: Page) -> None:
        live.update(text(summary), refresh=not news.lines)
        if news.lines:
            console.print(text(news))

    async def show(news: Page) -> None:
        now, summary = await status(session, limit=0, since=since), new_page()
        summary.lines.append([])
        add_progress(summary, now)
        add_running(summary, now, max(console.height // 2 - 4, 1))
        add_pauses(summary, now)
        await anyio.to_thread.run_sync(draw, news, summary)

    with Live(console=console, auto_refresh=False, transient=True) as live:
        await _follow(session, show, at_least=5)
