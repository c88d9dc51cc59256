"""Serves the dashboard on loopback until a signal ends it."""

import os
import signal
import socket
from collections.abc import Awaitable, Callable

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from radar_fleet.errors import RadarError, UsageError
from radar_fleet.session import open_session
from radar_fleet.views.chart import TIMELINE_CSS
from radar_fleet.web import forms, pages
from radar_fleet.web.access import Guard
from radar_fleet.web.site import Site

Handler = Callable[[Site, Request], Awaitable[Response]]

PAGES: dict[str, Handler] = {
    "/": pages.board,
    "/tasks": pages.task_list,
    "/new": pages.new_task,
    "/tasks/{task}": pages.story,
    "/tasks/{task}/log": pages.log,
    "/tasks/{task}/diff": pages.diff,
}

FORMS: dict[str, Handler] = {
    "/new": forms.new_task,
    "/fleet/{action}": forms.act,
    "/tasks/{task}/{action}": forms.act,
}


def _page(site: Site, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        # An open page asks for itself again, and is answered when there is something new.
        version = await site.changed_since(request.headers.get("radar-seen"))
        try:
            response = await handler(site, request)
        except RadarError as error:
            response = await site.render("error.html", 404, error=error)
        response.headers["Radar-Version"] = version
        return response

    return Route(path, endpoint)


def _form(site: Site, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(site, request)
        except RadarError as error:
            return JSONResponse({"error": str(error)}, 400 if type(error) is UsageError else 409)

    return Route(path, endpoint, methods=["POST"])


def build_app(site: Site) -> Starlette:
    return Starlette(
        routes=[
            *(_page(site, path, handler) for path, handler in PAGES.items()),
            *(_form(site, path, handler) for path, handler in FORMS.items()),
            Route("/static/timeline.css", Response(TIMELINE_CSS, media_type="text/css")),
            Mount("/static", StaticFiles(packages=[("radar_fleet.web", "static")])),
        ],
        middleware=[Middleware(Guard, site.token)],
    )


class _Server(uvicorn.Server):
    def __init__(self, site: Site, ready: Callable[[], None]) -> None:
        app = build_app(site)
        # An access log would hold the token.
        super().__init__(
            uvicorn.Config(app, lifespan="off", ws="none", access_log=False, log_level="error")
        )
        self.site = site
        self.ready = ready

    async def main_loop(self) -> None:
        """In place of uvicorn's, which wakes ten times a second to look for a signal."""
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with anyio.create_task_group() as group:
                group.start_soon(self.site.watch)
                self.ready()
                await anext(signals)
                group.cancel_scope.cancel()


async def serve(port: int, announce: Callable[[str], None]) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        raise RadarError(cause, "Pass another --port, or none for any free one.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with open_session(via="web") as session:
            site = Site(session)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}{site.url('/')}"
            await _Server(site, lambda: announce(url)).serve([listener])
