"""Why a task waits for the user. `wording` turns each hold into a reason and a command to paste."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

_KINDS: dict[str, type["Hold"]] = {}


@dataclass(frozen=True)
class Hold:
    kind: ClassVar[str]  # stored in the registry and shown in JSON, so it never changes

    def __init_subclass__(cls, kind: str = "") -> None:
        cls.kind, _KINDS[kind] = kind, cls

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Hold":
        return _KINDS[data["kind"]](**{key: data[key] for key in data if key != "kind"})


@dataclass(frozen=True)
class Question(Hold, kind="question"):
    agent: str
    text: str


@dataclass(frozen=True)
class AttemptsUsed(Hold, kind="attempts_used"):
    last_failure: str


@dataclass(frozen=True)
class FreeRetriesUsed(Hold, kind="free_retries_used"):
    last_failure: str


@dataclass(frozen=True)
class FilesToAllow(Hold):
    """The work can land only if the user lets it change these files."""

    paths: list[str]


@dataclass(frozen=True)
class ChangedTests(FilesToAllow, kind="changed_tests"):
    command: str  # passes only with the work's own version of the files


class WeakenedTests(FilesToAllow, kind="weakened_tests"):
    """The code passes now, but the work keeps edits to tests that it was caught making."""


class ConflictMarkers(FilesToAllow, kind="conflict_markers"):
    pass


@dataclass(frozen=True)
class ScreenedFiles(FilesToAllow, kind="screened_files"):
    finding: str  # about the first path


@dataclass(frozen=True)
class BreaksLandedWork(Hold, kind="breaks_landed_work"):
    tasks: list[int]
    command: str


@dataclass(frozen=True)
class RevertFailed(Hold, kind="revert_failed"):
    failure: str


@dataclass(frozen=True)
class WorkRefused(Hold, kind="work_refused"):
    """git refuses the snapshot, so the host keeps the only copy."""

    attempt: str
    host: str
    cause: str


@dataclass(frozen=True)
class WorkMissing(Hold, kind="work_missing"):
    commit: str


@dataclass(frozen=True)
class WorkUnusable(Hold, kind="work_unusable"):
    cause: str


@dataclass(frozen=True)
class CannotCheck(Hold, kind="cannot_check"):
    command: str
    cause: str


@dataclass(frozen=True)
class CannotStart(Hold, kind="cannot_start"):
    cause: str
    fix: str
    is_reported: bool = False  # its cause is a pause or a host that needs the user by itself


@dataclass(frozen=True)
class FilterFailed(Hold, kind="filter_failed"):
    """One of the user's git filters could not be run on the work."""

    cause: str


class Edited(Hold, kind="edited"):
    """The task has to go to an agent again, and needs another round for that."""


class Review(Hold, kind="review"):
    pass


@dataclass(frozen=True)
class RedCheck(Hold, kind="red_check"):
    """The project's check fails on trunk, with or without this work."""

    command: str


@dataclass(frozen=True)
class Stopped(Hold, kind="stopped"):
    had_started: bool


@dataclass(frozen=True)
class BudgetSpent(Hold, kind="budget_spent"):
    agent: str


@dataclass(frozen=True)
class Worded(Hold, kind="recorded"):
    """Registries of format 1 kept only the words of a hold."""

    reason: str
    fix: str
