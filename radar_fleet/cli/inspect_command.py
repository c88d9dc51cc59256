"""`radar inspect`."""

from radar_fleet.cli.common import Json, TaskId, print_json, with_session
from radar_fleet.cli.screen import new_page, print_page
from radar_fleet.model import parse_task_id
from radar_fleet.operations import inspect_attempt
from radar_fleet.session import Session
from radar_fleet.views.inspection_page import inspection_page


@with_session
async def inspect(session: Session, task: TaskId, as_json: Json = False) -> None:
    """Look at a task's agent on its host, and change nothing.

    Example:
      radar inspect T12
    """
    record = await inspect_attempt.inspect(session, parse_task_id(task))
    if as_json:
        print_json(record)
    else:
        page = new_page()
        inspection_page(page, record)
        print_page(page)
