"""What `radar run` shows while it works: events as lines, over a live summary on a terminal."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from radar_fleet.cli.screen import has_colour, is_terminal, new_page, print_page
from radar_fleet.registry.events import changes, last_id
from radar_fleet.session import Session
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


async def show_progress(session: Session, since: float | None = None) -> None:
    """Runs until it is cancelled. A reader that leaves or stops reading never holds up the run."""
    feed = _Feed(session)
    with suppress(BrokenPipeError):
        if is_terminal():
            await _live(feed, since)
        else:
            await feed.follow(lambda page: anyio.to_thread.run_sync(print_page, page))


class _Feed:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.seen = 0

    async def follow(
        self, show: Callable[[Page], Awaitable[None]], at_least: float | None = None
    ) -> None:
        db = self.session.registry
        with anyio.CancelScope(shield=True):
            self.seen = await last_id(db)
        try:
            async for _ in changes(db, at_least=at_least):
                await self._show_news(show)
        except anyio.get_cancelled_exc_class():
            await self._show_news(show)
            raise

    async def _show_news(self, show: Callable[[Page], Awaitable[None]]) -> None:
        page = new_page()
        with anyio.CancelScope(shield=True):
            while batch := await events(self.session.registry, after=self.seen, limit=BATCH):
                self.seen = batch[-1]["id"]
                for event in batch:
                    if event["kind"] not in _QUIET:
                        kind, text = event["kind"], event["text"]
                        text += f": {event['title']}" if kind in ("dispatched", "landed") else ""
                        when, task = (clock(event["at"]), "dim"), (event["task"] or "", "bold")
                        page.row(when, task, (text, _STYLES.get(kind, "")))
            await show(page)


async def _live(feed: _Feed, since: float | None) -> None:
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
        now, summary = await status(feed.session, limit=0, since=since), new_page()
        summary.lines.append([])
        add_progress(summary, now)
        add_running(summary, now, max(console.height // 2 - 4, 1))
        add_pauses(summary, now)
        await anyio.to_thread.run_sync(draw, news, summary)

    with Live(console=console, auto_refresh=False, transient=True) as live:
        await feed.follow(show, at_least=5)
