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
