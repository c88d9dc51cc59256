"""The pages: each reads its views and fills its template."""

import re

from starlette.requests import Request
from starlette.responses import Response

from radar_fleet.errors import UsageError
from radar_fleet.model import BUILT_IN_AGENTS, parse_task_id
from radar_fleet.operations.projects import project_choices
from radar_fleet.views.board import EVERYTHING, GROUPS, LAST_STEPS, PATCH_LIMIT
from radar_fleet.views.chart import timeline_html
from radar_fleet.views.diff import diff_lines, task_diff
from radar_fleet.views.period import default_since
from radar_fleet.views.steps import steps
from radar_fleet.views.story import task_story
from radar_fleet.views.timeline import timeline
from radar_fleet.web.site import Site

CARDS = 8  # in a column of the board
ROWS = 50  # on a page of the list
BLOCK = 100  # lines of a diff that the browser lays out together, once they come into view


async def board(site: Site, request: Request) -> Response:
    db = site.session.registry
    shown = [group for group in GROUPS.values() if group.name != "cancelled"]
    columns = [(group, await group.page(db, CARDS)) for group in shown]
    attempts = await timeline(db, await default_since(db))
    chart = timeline_html(attempts, site.url("/tasks/{task}")) if attempts["lanes"] else ""
    return await site.render("board.html", columns=columns, chart=chart, since=attempts["since"])


async def task_list(site: Site, request: Request) -> Response:
    db, query = site.session.registry, request.query_params
    search = query.get("q", "").strip()
    groups = {EVERYTHING.name: EVERYTHING, **GROUPS}
    group = groups.get(query.get("group", ""))
    if group is None or not re.fullmatch(r"[1-9][0-9]{0,8}", query.get("page", "1")):
        raise UsageError("The list has no such group or page.", "Choose one under Tasks.")
    total = await group.size(db, search)
    last = max(1, -(-total // ROWS))
    page = min(int(query.get("page", "1")), last)
    return await site.render(
        "tasks.html",
        tasks=await group.page(db, ROWS, (page - 1) * ROWS, search),
        groups=groups.values(),
        group=group,
        search=search,
        total=total,
        page=page,
        last=last,
    )


async def new_task(site: Site, request: Request) -> Response:
    session = site.session
    choices = await project_choices(session)
    agents = dict.fromkeys([*session.config.agents, *BUILT_IN_AGENTS])
    return await site.render("new.html", projects=choices, agents=agents)


def _task(request: Request) -> int:
    return parse_task_id(request.path_params["task"])


async def story(site: Site, request: Request) -> Response:
    task = await task_story(site.session.registry, _task(request))
    return await site.render("story.html", task=task, tab="story")


async def log(site: Site, request: Request) -> Response:
    task = await task_story(site.session.registry, _task(request))
    found = await steps(site.session.registry, _task(request), limit=LAST_STEPS)
    return await site.render("log.html", task=task, tab="log", steps=found)


async def diff(site: Site, request: Request) -> Response:
    # The task is read first, so that Accept is never tied to newer work than the diff shows.
    task = await task_story(site.session.registry, _task(request))
    change = await task_diff(site.session, _task(request), limit=PATCH_LIMIT)
    lines = list(diff_lines(change["patch"]))
    blocks = [lines[start : start + BLOCK] for start in range(0, len(lines), BLOCK)]
    return await site.render("diff.html", task=task, tab="diff", change=change, blocks=blocks)
