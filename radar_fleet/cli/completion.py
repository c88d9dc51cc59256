"""What the shell offers for a task's id."""

from radar_fleet.config import radar_home
from radar_fleet.model import task_name
from radar_fleet.registry.quick_reads import tasks_starting
from radar_fleet.views.attempt_objects import title
from radar_fleet.views.text import line

OFFERED = 50


def task_ids(typed: str) -> list[tuple[str, str]]:
    """The tasks whose ids start so, those that have not landed first, each with its title."""
    rows = tasks_starting(radar_home(), typed, OFFERED)
    return [(task_name(task), _inert(title(goal))) for task, goal in rows]


def _inert(words: str) -> str:
    """zsh is handed a description as source code, so only letters and digits go in it."""
    return line("".join(c if c.isalnum() else " " for c in words), 60)
