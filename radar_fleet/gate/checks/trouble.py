"""The reasons, other than an outage, for which a command could not be run."""

from radar_fleet.errors import RadarError
from radar_fleet.model import Trouble


class SetupFailed(RadarError):
    """The setup command exited with an error or ran out of time."""


class NeedsUser(RadarError):
    """Trying again cannot help until the user has changed a file or a setting."""


def trouble_of(error: Exception) -> Trouble:
    if isinstance(error, SetupFailed):
        return "setup"
    return "needs_user" if isinstance(error, NeedsUser) else "outage"
