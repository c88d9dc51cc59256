"""Why a task waits for the user. `wording` turns each hold into a reason and a command to paste."""

from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

_KINDS: dict[str, type["Hold"]] = {}


@dataclass_transform(frozen_default=True)
class Hold:
    """Each kind is a frozen dataclass."""

    kind: ClassVar[str]  # stored in the registry and shown in JSON, so it never changes

    def __init_subclass__(cls, kind: str = "") -> None:
        cls.kind, _KINDS[kind] = kind, dataclass(frozen=True)(cls)

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Hold":
        return _KINDS[data["kind"]](**{key: data[key] for key in data if key != "kind"})


class Question(Hold, kind="question"):
    agent: str
    text: str


class AttemptsUsed(Hold, kind="attempts_used"):
    last_failure: str


class FreeRetriesUsed(Hold, kind="free_retries_used"):
    last_failure: str


class FilesToAllow(Hold):
    """The work can land only if the user lets it change these files."""

    paths: list[str]


class ChangedTests(FilesToAllow, kind="changed_tests"):
    command: str  # passes only with the work's own version of the files


class WeakenedTests(FilesToAllow, kind="weakened_tests"):
    """The code passes now, but the work keeps edits to tests that it was caught making."""


class ConflictMarkers(FilesToAllow, kind="conflict_markers"):
    pass


class ScreenedFiles(FilesToAllow, kind="screened_files"):
    finding: str  # about the first path


class BreaksLandedWork(Hold, kind="breaks_landed_work"):
    tasks: list[int]
    command: str


class RevertFailed(Hold, kind="revert_failed"):
    failure: str


class WorkRefused(Hold, kind="work_refused"):
    """git refuses the snapshot, so the host keeps the only copy."""

    attempt: str
    host: str
    cause: str


class WorkMissing(Hold, kind="work_missing"):
    commit: str


class WorkUnusable(Hold, kind="work_unusable"):
    cause: str


class CannotCheck(Hold, kind="cannot_check"):
    command: str
    cause: str


class CannotStart(Hold, kind="cannot_start"):
    cause: str
    fix: str
    is_reported: bool = False  # its cause is a pause or a host that needs the user by itself


class FilterFailed(Hold, kind="filter_failed"):
    """One of the user's git filters could not be run on the work."""

    cause: str


class Edited(Hold, kind="edited"):
    """The task has to go to an agent again, and needs another round for that."""


class Review(Hold, kind="review"):
    pass


class RedCheck(Hold, kind="red_check"):
    """The project's check fails on trunk, with or without this work."""

    command: str


class Stopped(Hold, kind="stopped"):
    had_started: bool


class BudgetSpent(Hold, kind="budget_spent"):
    agent: str


class Worded(Hold, kind="recorded"):
    """Registries of format 1 kept only the words of a hold."""

    reason: str
    fix: str
