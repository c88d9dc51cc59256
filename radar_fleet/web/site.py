"""What every handler shares: the session, the token, the templates and news of changes."""

import secrets
from typing import Any
from urllib.parse import urlencode

import anyio
import jinja2
from starlette.responses import HTMLResponse, Response

from radar_fleet.registry.events import changes
from radar_fleet.session import Session
from radar_fleet.system.terminal import visible
from radar_fleet.views import board, text
from radar_fleet.views.actions import ACTIONS
from radar_fleet.views.needs import stranded_line
from radar_fleet.views.story_page import PURPOSES


def _shown(value: Any) -> Any:
    # Escaping leaves the characters that reorder or hide text. Markup is a subclass, and is ours.
    return text.plain(value) if type(value) is str else value


class Site:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.token = secrets.token_urlsafe(24)
        self._version = 0
        self._news = anyio.Event()
        self.templates = jinja2.Environment(
            loader=jinja2.PackageLoader("radar_fleet.web"),
            autoescape=True,
            finalize=_shown,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.globals.update(
            url=self.url,
            token=self.token,
            text=text,
            board=board,
            ACTIONS=ACTIONS,
            PURPOSES=PURPOSES,
        )
        self.templates.filters.update(tone=board.tone, visible=visible, stranded=stranded_line)

    def url(self, path: str, **query: str | int | None) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{path}?{urlencode({**given, 'token': self.token})}"

    async def render(self, template: str, code: int = 200, **values: Any) -> Response:
        fleet = await board.dashboard(self.session)
        return HTMLResponse(self.templates.get_template(template).render(values, fleet=fleet), code)

    async def watch(self) -> None:
        """Wake the requests that wait for a change. Once it is cancelled, none waits."""
        try:
            async for _ in changes(self.session.registry):
                self._version += 1
                self._news.set()
                self._news = anyio.Event()
        finally:
            self._news.set()

    async def changed_since(self, seen: str | None) -> str:
        """The current version, once it differs from `seen` or a refresh is due."""
        if seen == str(self._version):
            with anyio.move_on_after(board.REFRESH):
                await self._news.wait()
        return str(self._version)
