import json
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.fleet import RADAR
from tests.support.repos import write

pytestmark = pytest.mark.anyio


class Manager:
    def __init__(self, session):
        self.session = session

    async def __call__(self, tool, **arguments):
        result = await self.session.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    async def refused(self, tool, **arguments):
        result = await self.session.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@asynccontextmanager
async def connect(fleet):
    server = StdioServerParameters(command=RADAR[0], args=["mcp"], env=fleet.env, cwd=fleet.repo)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield Manager(session)


async def test_the_manager_closes_only_with_a_pass_and_has_no_override(fleet):
    fleet.agent("worker", 'echo "$RADAR_ATTEMPT" > n')
    async with connect(fleet) as manager:
        offered = (await manager.session.list_tools()).tools
        assert "override" not in json.dumps([tool.model_dump() for tool in offered])
        assert "cannot fail" in await manager.refused("open_task", goal="Count", accept="true")
        assert "no task T9" in await manager.refused("show_task", task="T9")
        task = (await manager("open_task", goal="Count", accept="grep -x 2 n"))["id"]
        for expected in ("open", "verified"):
            refusal = await manager.refused("close_task", task=task, evidence="x")
            assert "no current pass" in refusal
            if expected == "verified":
                assert "what changed" in await manager.refused("dispatch", task=task)
            await manager("dispatch", task=task, changed="It knows the count now")
            assert (await manager("watch", task=task, seconds=120))["state"] == "claimed"
            assert (await manager("verify", task=task))["state"] == expected
        assert "+2" in (await manager("task_diff", task=task))["patch"]
        assert (await manager("close_task", task=task, evidence="Read it"))["state"] == "done"
        await manager("integrate")
        assert (await manager("list_tasks", state="done"))[0]["landed"] == fleet.main()


async def test_the_manager_imports_runs_answers_and_keeps_notes(fleet):
    fleet.agent("worker", "if grep -q Turquoise; then echo ok > hue; else radar ask 'Which?'; fi")
    write(fleet.repo, {"list.json": '[{"description": "Paint"}, {"description": "Drop me"}]'})
    async with connect(fleet) as manager:
        assert "no command" in await manager.refused("import_list", file="list.json")
        assert (await manager("import_list", file="list.json", accept="test -e x"))["total"] == 2
        await manager("edit_task", task="T1", accept="test -s hue", reason="A typo")
        await manager("cancel_task", task="T2", reason="Not needed")
        await manager("run")
        assert (await manager("watch", task="T1", seconds=120))["question"] == "Which?"
        assert (await manager("status"))["waits"]
        await manager("answer", task="T1", text="Turquoise")
        await manager("run")
        assert (await manager("watch", task="T1", seconds=120))["landed"]

        await manager("add_note", text="The brand colour is turquoise.", scope="shop")
        (note,) = (await manager("search_notes", words="COLOUR?"))["notes"]
        assert note["source"].endswith("via mcp")
