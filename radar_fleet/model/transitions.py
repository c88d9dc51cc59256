"""Every way in which a task's state can change. `registry.tasks.move` allows no other."""

from enum import Enum

from radar_fleet.model import State

OPEN, WORKING, CLAIMED, VERIFIED, DONE, BLOCKED, PARKED, CANCELLED = State
_ANY = tuple(State)
_UNDER_WAY = (OPEN, WORKING, CLAIMED, VERIFIED, DONE)


class Transition(Enum):
    """What happens, the states that it can happen in, and the states that it can lead to."""

    # The coordinator's
    DISPATCH = "an agent starts, or replaces one that is lost", (OPEN, WORKING), (WORKING,)
    CLAIM = "the agent leaves work to check", (WORKING,), (CLAIMED,)
    INTERRUPT = "the attempt ends with no verdict", (WORKING,), (OPEN,)
    PASS = "the acceptance command passes", (CLAIMED,), (VERIFIED,)
    SEND_BACK = "the work is turned down", (WORKING, CLAIMED, VERIFIED, DONE), (OPEN,)
    LAND = "trunk holds the work", (VERIFIED, DONE), (DONE,)
    REDISCOVER = "trunk holds it, which a restored registry had forgotten", _ANY, (DONE,)
    BLOCK = "only the user can say what happens next", _UNDER_WAY, (BLOCKED,)

    # The user's
    PARK = "it is set aside", (OPEN, CLAIMED, VERIFIED), (PARKED,)
    CONTINUE = "it goes on where it was set aside", (PARKED,), (OPEN, CLAIMED, VERIFIED)
    ANSWER = "its question is answered", (BLOCKED,), (OPEN,)
    EDIT = "its terms change", (OPEN, WORKING, CLAIMED, VERIFIED, BLOCKED), (OPEN, CLAIMED)
    RETIRE = "the landed command that it breaks is retired", (BLOCKED,), (CLAIMED,)
    REOPEN = "it gets another round", (CLAIMED, VERIFIED, DONE, BLOCKED, CANCELLED), (OPEN, CLAIMED)
    SUBMIT = "the user brings the work", (*_UNDER_WAY, BLOCKED, PARKED), (CLAIMED,)
    CLOSE = "its pass is accepted", (VERIFIED, DONE), (DONE,)
    OVERRIDE = "it is closed without a pass", _ANY, (DONE,)
    CANCEL = "it is given up", _ANY, (CANCELLED,)

    def __init__(self, _: str, sources: tuple[State, ...], targets: tuple[State, ...]) -> None:
        self.sources = sources
        self.targets = targets
