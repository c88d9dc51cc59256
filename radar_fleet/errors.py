"""The one family of errors that users see. Each names its cause and the next step."""


class RadarError(Exception):
    """Something failed or was refused. `fix` is the next step, as a sentence."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        separator = "\n" if "\n" in self.cause else " "
        return f"{self.cause}{separator}{self.fix}".strip()


class UsageError(RadarError):
    """The command was not given in a form that can be carried out."""

    exit_code = 2


class Refused(RadarError):
    """A rule forbids this. The registry records the refusal when it ends a transaction."""

    def __init__(self, cause: str, fix: str = "", *, task: int | None = None) -> None:
        super().__init__(cause, fix)
        self.task = task


class GitError(RadarError):
    """A git command failed."""


class HostError(RadarError):
    """A host could not be reached, or could not do what was asked. Never a task's fault."""


class ProjectPaused(RadarError):
    """The project waits for the user, and its pause says why."""


class Outage(RadarError):
    """Something that the work needs is away. That is no verdict on it, and is tried again."""


class UnexplainedOutage(Outage):
    """Nothing shows that it will pass, so a run that somebody is waiting for gives up sooner."""


def first_error(error: BaseException) -> BaseException:
    """The error itself, out of the groups that task groups wrap it in."""
    while members := getattr(error, "exceptions", None):
        error = members[0]
    return error
