"""The web and terminal dashboards and the MCP tools, once they have started."""

import asyncio
import json
import time
import urllib.request
from statistics import median

from mcp import ClientSession, StdioServerParameters, stdio_client

from radar_fleet.session import open_session
from radar_fleet.tui.dashboard import Dashboard
from tests.bench.commands import filled, in_turns
from tests.support.fleet import RADAR

SIZES = ((100, 1_000, 100), (10_000, 100_000, 10_000))  # tasks, events, notes

PAGES = ("/", "/tasks", "/tasks/{}", "/tasks/{}/log", "/tasks/{}/diff", "/new")
TOOLS = {
    "status": {},
    "list_tasks": {},
    "show_task": {"task": "T18"},
    "search_notes": {"words": "invoices refunds"},
    "open_task": {"goal": "Another", "accept": "test -f another.txt"},
}


def _pages(fleet, task, times):
    log = fleet.start("web", "--json").log
    fleet.wait(lambda: log.read_text().endswith("}\n"))
    site, _, token = json.loads(log.read_text())["url"].partition("/?")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    urls = [f"{site}{page.format(task)}?{token}" for page in PAGES]
    taken = in_turns([lambda url=url: direct.open(url).read() for url in urls], times)
    return {f"web `{page.format('T')}`": ms for page, ms in zip(PAGES, taken, strict=True)}


async def _median_ms(action, times):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        await action()
        taken.append(time.perf_counter() - began)
    return 1000 * median(taken)


async def _tools(fleet, times):
    server = StdioServerParameters(command=RADAR[0], args=["mcp"], env=fleet.env, cwd=fleet.repo)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool):
            result = await session.call_tool(tool, TOOLS[tool])
            assert not result.is_error, result.content

        return {f"MCP `{t}`": await _median_ms(lambda t=t: call(t), times) for t in TOOLS}


async def _terminal(fleet, times):
    async with open_session(fleet.home) as session:

        async def first_screen():
            async with Dashboard(session).run_test(size=(140, 40)) as pilot:
                await pilot.pause(0)

        return {"`radar ui`, opened and closed": await _median_ms(first_screen, times)}


def faces(root, rounds):
    columns = []
    for size in SIZES:
        with filled(root / str(size[0]), *size) as fleet:
            taken = _pages(fleet, f"T{size[0] - 5}", 3 * rounds)
            taken |= asyncio.run(_terminal(fleet, 3 * rounds))
            columns.append(taken | asyncio.run(_tools(fleet, 3 * rounds)))
    for name in columns[0]:
        yield (
            name,
            "{:.0f} ms with 100 tasks, {:.0f} with 10,000".format(*(c[name] for c in columns)),
        )
