"""What the pages' forms post. Each reply holds a sentence to show, and perhaps a page to go to."""

from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from radar_fleet.errors import UsageError
from radar_fleet.model import NewTask, parse_task_id
from radar_fleet.operations.opening import open_task
from radar_fleet.views.actions import perform
from radar_fleet.web.site import Site

BODY_LIMIT = 2_000_000  # bytes: room for the longest goal in any script

Form = TypeVar("Form")


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    text: str = ""
    seen: str | None = None


class Opening(msgspec.Struct, forbid_unknown_fields=True):
    goal: str
    accept: str
    project: str = ""
    agent: str = ""
    model: str = ""
    after: str = ""
    may_change: str = ""
    priority: int = 0


async def _read(request: Request, form: type[Form]) -> Form:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_LIMIT:
            fix = "Put long material in a file of the repository, and name the file."
            raise UsageError("The form holds more than 2 MB.", fix)
    try:
        return msgspec.json.decode(body, type=form, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = f"The form cannot be read: {error}."
        raise UsageError(cause, "Correct it and send it again.") from None


async def act(site: Site, request: Request) -> Response:
    name = request.path_params.get("task")
    task = None if name is None else parse_task_id(name)
    form = await _read(request, Decision)
    said = await perform(site.session, request.path_params["action"], task, form.text, form.seen)
    return JSONResponse({"said": said})


async def new_task(site: Site, request: Request) -> Response:
    form = await _read(request, Opening)
    new = NewTask(
        form.project,
        form.goal,
        form.accept,
        agent=form.agent.strip() or None,
        model=form.model.strip() or None,
        after=tuple(map(parse_task_id, form.after.replace(",", " ").split())),
        may_change=tuple(filter(None, map(str.strip, form.may_change.splitlines()))),
        priority=form.priority,
    )
    task, warnings = await open_task(site.session, new)
    said = "\n".join([f"{task.name} is open.", *warnings])
    return JSONResponse({"said": said, "next": site.url(f"/tasks/{task.name}")})
