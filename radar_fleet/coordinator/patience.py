"""How long a run waits for something that is out of order."""

import math
from typing import NamedTuple

HORIZON = 12 * 60 * 60  # seconds that a run waits for a usage limit to reset
# A setup that fails with no sign of the network is more often broken than away.
BRIEFLY = 30.0


class Patience(NamedTuple):
    run_started: float
    seconds: float  # infinite for a run that nobody is watching

    def ends(self, outage_began: float, *, briefly: bool = False) -> float:
        """When the run stops waiting for this outage to pass, as Unix time."""
        seconds = min(self.seconds, BRIEFLY) if briefly and not self.is_endless else self.seconds
        return max(outage_began, self.run_started) + seconds

    @property
    def is_endless(self) -> bool:
        return self.seconds == math.inf
