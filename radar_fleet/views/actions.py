"""What a dashboard offers to do, in the words that both use. The coordinator has the rules."""

from typing import NamedTuple

from radar_fleet.errors import UsageError
from radar_fleet.operations import control, decide
from radar_fleet.session import Session


class Action(NamedTuple):
    label: str
    effect: str
    asks: str | None = None  # the name of the text that it takes
    optional: bool = False  # that text may be left out


ACTIONS = {
    "answer": Action("Answer", "The agent goes on with your answer.", "Your answer"),
    "done": Action("Accept", "Closes the task, so that its work can land.", "Evidence"),
    "go": Action("Go", "Lets parked work continue."),
    "reopen": Action("Reopen", "Grants another round of attempts.", "Reason"),
    "stop": Action("Stop", "Ends the running work, saves it and parks it."),
    "recover": Action("Recover", "Ends this attempt, saves its work and starts again from it."),
    "cancel": Action("Cancel", "Gives the task up. Its work is kept.", "Reason", optional=True),
}


async def perform(session: Session, action: str, task: int | None, text: str = "") -> str:
    """Act on a task, or on the whole fleet if `task` is None. Returns what to tell the user."""
    match action, task:
        case "stop", _:
            return str((await control.stop(session, task))["text"])
        case "go", _:
            return str((await control.go(session, task))["text"])
        case "recover", int(task):
            return str((await control.recover(session, task))["text"])
        case "answer", int(task):
            return f"{(await decide.answer(session, task, text)).name} has its answer."
        case "done", int(task):
            return f"{(await decide.close(session, task, text)).name} is closed."
        case "reopen", int(task):
            return f"{(await decide.reopen(session, task, text)).name} has another round."
        case "cancel", int(task):
            return f"{(await decide.cancel(session, task, text or None)).name} is cancelled."
    subject = "the fleet" if task is None else "a task"
    raise UsageError(f"{action!r} is not something to do with {subject}.", "Reload the page.")
