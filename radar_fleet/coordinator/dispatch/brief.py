"""What an agent is told."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from radar_fleet.agents.exit_words import shorten
from radar_fleet.memory.recall import format_notes
from radar_fleet.model import Attempt, Task
from radar_fleet.protocol import Note

# Characters.
_LAST_FAILURE = 12_000
_EARLIER_FAILURE = 2_000
_DIFF = 20_000
_ATTEMPTS_TOLD = 12

_GO_ON = "Keep what serves the goal above, and fix the rest."

_RULES = """\
- Work in the current folder, and in the foreground: whatever still runs when you finish is ended.
- Your files are saved when you finish, committed or not. Do not push.
- Saying that you are done proves nothing. The acceptance command is run again elsewhere, \
and also with the existing tests and their configuration put back. Add tests freely; weaken none.
- Nobody is watching. If you cannot go on without a decision, run `radar ask "QUESTION"` and end \
your turn.
- `radar note "TEXT"` keeps a lesson for later tasks; `radar search WORDS` finds earlier ones."""


class Story(NamedTuple):
    task: Task
    attempt: Attempt
    earlier: Sequence[Attempt]
    answers: Sequence[tuple[str, str]]
    feedback: Sequence[str]  # the owner's reason for each reopening
    pinned: Sequence[str]
    diff: str  # the work so far, for an agent that did not see it being done
    notes: Sequence[Note]


def write_brief(story: Story) -> str:
    return "\n\n".join(_sections(story)) + "\n"


def _sections(story: Story) -> Iterator[str]:
    task, attempt = story.task, story.attempt
    if task.options.preface:
        yield task.options.preface.strip()
    yield f"# Task {task.name}"
    yield task.goal.strip()
    yield "## Acceptance"
    yield "The task is done when this command exits with 0, run by bash at the repository's root:"
    yield _quoted(task.accept)
    if task.may_change:
        yield f"You may change the existing tests that match: {', '.join(task.may_change)}"
    if story.pinned:
        yield f"The task's owner wrote these, and they must stay as is: {', '.join(story.pinned)}"
    if story.answers:
        yield "## Answers from the task's owner"
        for question, answer in story.answers:
            yield f"Question: {question}\nAnswer: {answer}"
    if story.feedback:
        yield "## Feedback from the task's owner"
        yield "The owner reopened this task. All of this still holds, whatever the command says:"
        yield from map(_quoted, dict.fromkeys(story.feedback))
    if story.earlier or task.failure or attempt.change:
        yield from _retry(story)
    if story.notes:
        yield "## Notes from earlier work"
        yield format_notes(story.notes)
    yield "## How this works"
    yield _RULES
    yield f"This is attempt {attempt.number} of {task.cap}."


def _retry(story: Story) -> Iterator[str]:
    task, attempt = story.task, story.attempt
    yield "## What has happened so far"
    if attempt.change:
        yield f"What is different this time: {attempt.change}."
    if attempt.start != attempt.base:
        advice = "Change what the feedback asks for." if story.feedback else _GO_ON
        yield f"The earlier work is already in the tree. {advice}"
    if attempt.conflicts:
        yield f"Other work has landed. Resolve the conflicts in: {', '.join(attempt.conflicts)}"
    if not attempt.resumes:
        for earlier in story.earlier[-_ATTEMPTS_TOLD:]:
            yield f"{earlier.id}, by {earlier.agent}: {_outcome(earlier, task)}"
            if earlier.failure and earlier.failure != task.failure:
                yield _quoted(shorten(earlier.failure, _EARLIER_FAILURE))
    if task.failure:
        yield "The work was last turned down for this:"
        yield _quoted(shorten(task.failure, _LAST_FAILURE))
    if story.diff:
        yield "The diff so far:"
        yield _quoted(shorten(story.diff, _DIFF))


def _outcome(earlier: Attempt, task: Task) -> str:
    """Work that passed is followed by another attempt only if it was not wanted as it was."""
    if earlier.outcome != "passed":
        return f"{earlier.outcome or 'stopped'}. {earlier.detail or ''}"
    return "turned down by the owner." if earlier.round < task.round else "it did not land."


def _quoted(text: str) -> str:
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}\n{text.rstrip()}\n{fence}"
