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
    tied: bool = False  # it is about the work or the question that was shown


ACTIONS = {
    "answer": Action("Answer", "The agent goes on with your answer.", "Your answer", tied=True),
    "done": Action("Accept", "Closes the task, so that its work can land.", "Evidence", tied=True),
    "go": Action("Go", "Lets parked work continue."),
    "reopen": Action("Reopen", "Grants another round of attempts.", "Reason", tied=True),
    "stop": Action("Stop", "Ends the running work, saves it and parks it."),
    "recover": Action("Recover", "Ends this attempt, saves its work and starts again from it."),
    "cancel": Action("Cancel", "Gives the task up. Its work is kept.", "Reason", optional=True),
}


async def perform(
    session: Session, action: str, task: int | None, text: str = "", seen: str | None = None
) -> str:
    """Act on a task, or on the whole fleet if `task` is None. Returns what to tell the user."""
    if action in ACTIONS and text and not ACTIONS[action].asks:
        raise UsageError(f"{ACTIONS[action].label} takes no text.", "Leave it out.")
    if action in ACTIONS and seen and not ACTIONS[action].tied:
        raise UsageError(f"{ACTIONS[action].label} takes no `seen`.", "Leave it out.")
    match action, task:
        case "stop", _:
            return str((await control.stop(session, task))["text"])
        case "go", _:
            return str((await control.go(session, task))["text"])
        case "recover", int(task):
            return str((await control.recover(session, task))["text"])
        case "answer", int(task):
            return _said(await decide.answer(session, task, text, seen), "has its answer")
        case "done", int(task):
            return _said(await decide.close(session, task, text, seen), "is closed")
        case "reopen", int(task):
            return _said(await decide.reopen(session, task, text, seen), "has another round")
        case "cancel", int(task):
            return _said(await decide.cancel(session, task, text or None), "is cancelled")
    subject = "the fleet" if task is None else "a task"
    raise UsageError(f"{action!r} is not something to do with {subject}.", "Reload the page.")


def _said(decided: decide.Decided, result: str) -> str:
    return "\n".join([f"{decided.task.name} {result}.", *decided.warnings])
