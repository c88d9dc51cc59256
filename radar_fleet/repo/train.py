"""Building a train: each task's work as one commit, in a row on top of trunk."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from radar_fleet.model import Task
from radar_fleet.repo import merge, trailers
from radar_fleet.repo.globs import matcher
from radar_fleet.repo.objects import objects
from radar_fleet.repo.signing import Identity
from radar_fleet.system.git import Git
from radar_fleet.system.patterns import exactly

_SUBJECT_WIDTH = 72
_BODY_LIMIT = 4000


class Car(NamedTuple):
    task: Task
    parent: str
    commit: str  # the same as `parent` for work that trunk already held
    tree: str


class Train(NamedTuple):
    base: str
    cars: list[Car]
    conflicts: list[tuple[Task, list[str]]]  # with `base` itself
    held: list[tuple[Task, int]]  # each with the task that goes first on its paths

    @property
    def tip(self) -> str:
        return self.cars[-1].commit if self.cars else self.base

    @property
    def members(self) -> list[Task]:
        return [car.task for car in self.cars]


def build(
    git: Git,
    identity: Identity,
    base: str,
    tasks: Sequence[Task],
    reserved: Mapping[str, int],
    registry: str,
) -> Train:
    """A task that conflicts only with a car ahead of it is left out, as that car may not land."""
    train = Train(base, [], [], [])
    base_tree = objects(git).tree_of(base)
    commits = [task.commit_id for task in tasks if task.commit_id]
    not_on_trunk = set(git.text("rev-list", f"^{base}", *commits).split())
    for task in tasks:
        parent, below = train.tip, train.cars[-1].tree if train.cars else base_tree
        work = task.commit_id
        if work is None or work == task.base or work not in not_on_trunk:
            train.cars.append(Car(task, parent, parent, below))
            continue
        if (first := goes_first(git, task, reserved)) is not None:
            train.held.append((task, first))
            continue
        holds_base = objects(git).parent_of(work) not in not_on_trunk
        tree, conflicts = merge.apply(git, work, parent, holds_base=holds_base)
        if not conflicts:
            commit = identity.commit(tree, [parent], message(task, registry))
            train.cars.append(Car(task, parent, commit, tree))
        elif parent == base or (conflicts := merge.apply(git, work, base).conflicts):
            train.conflicts.append((task, conflicts))
    return train


def goes_first(git: Git, task: Task, reserved: Mapping[str, int]) -> int | None:
    """The task that has reserved a path which `task` changes, if any."""
    if not reserved or task.alone or not (task.base and task.commit_id):
        return None
    changed = merge.changed_paths(git, task.base, task.commit_id)
    return next((reserved[path] for path in changed if path in reserved), None)


def free_to_change(git: Git, train: Train) -> list[str]:
    """Globs for the files that only members that may do so have changed."""
    if len(train.cars) == 1 or not any(task.may_change for task in train.members):
        return train.members[0].may_change
    allowed: dict[str, bool] = {}
    for car in train.cars:
        may_change = matcher(car.task.may_change)
        for path in merge.changed_paths(git, car.parent, car.commit):
            allowed[path] = allowed.get(path, True) and may_change(path)
    return [exactly(path) for path, is_allowed in allowed.items() if is_allowed]


def message(task: Task, registry: str) -> str:
    """`registry` is the id of the registry that holds the task."""
    task = task._replace(goal=trailers.dropped_from(task.goal.replace("\0", "")))
    title = "".join(c if c.isprintable() else " " for c in task.title[:1000])
    subject = textwrap.shorten(title, _SUBJECT_WIDTH, placeholder="...")
    goal = task.goal.strip().replace("\r\n", "\n")
    body = goal.partition("\n")[2].strip() if subject == task.title else goal
    if len(body) > _BODY_LIMIT:
        body = f"{body[:_BODY_LIMIT]}..."
    # A line of dashes would hide the trailers from git.
    body = "\n".join(f" {line}" if line.startswith("---") else line for line in body.split("\n"))
    subject = subject if subject.strip(".") else title[:_SUBJECT_WIDTH].strip() or task.name
    return "\n\n".join(filter(None, (subject, body, trailers.for_task(task, registry))))
