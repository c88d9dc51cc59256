"""Budgets. Each paid attempt is given a share of what is left, so together they stay inside it."""

from typing import NamedTuple

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.config import Agent, Config
from radar_fleet.errors import RadarError
from radar_fleet.model import Attempt, Resource, State, Task
from radar_fleet.registry import attempts, pauses, work
from radar_fleet.registry.database import Reader, Transaction

_CENT = 0.01


class Purse(NamedTuple):
    left: float  # dollars not spent
    free: float  # nor promised to running attempts

    @property
    def spent(self) -> bool:
        return self.left < _CENT

    @property
    def promised(self) -> bool:
        return self.free < _CENT


def check_measurable(config: Config) -> None:
    for name, agent in config.agents.items():
        if agent.api and (agent.command or not TRAITS[name].measures_cost):
            raise RadarError(
                f"agents.{name}.api sets a budget, but {name} does not report what it spends.",
                f"Remove `api` from {config.file}, and log {name} in to an account instead.",
            )


async def purse(db: Reader, agent: Agent) -> Purse | None:
    """None for an agent that runs on its login."""
    if agent.api is None:
        return None
    # An attempt that ran and never said what it cost counts as having spent its whole share.
    row = await db.one(
        "SELECT total(ifnull(cost_usd, iif(state = 'ended' AND started_at, allowance, 0))),"
        " total(iif(state = 'ended', 0, max(allowance - ifnull(cost_usd, 0), 0)))"
        " FROM attempts WHERE agent = ? AND allowance NOTNULL",
        agent.name,
    )
    assert row is not None
    left = agent.api.budget_usd - row[0]
    return Purse(left, left - row[1])


async def enforce(tx: Transaction, config: Config, name: str) -> bool:
    """If the agent's budget is spent, pause it and stop its attempts. Returns whether it is."""
    agent = config.agent(name)
    funds = await purse(tx, agent)
    if not (agent.api and funds and funds.spent):
        return False
    reason = (
        f"its budget of ${agent.api.budget_usd:.2f} is spent; raise budget_usd in {config.file}"
    )
    await pauses.pause(tx, Resource(name), "budget", reason, fix="radar go")
    where = "state = 'live' AND agent = ? AND allowance NOTNULL AND stop ISNULL"
    for attempt in await attempts.select(tx, where, name):
        await attempts.ask_to_stop(tx, attempt, "budget")
    return True


async def after_ending(
    tx: Transaction, config: Config, attempt: Attempt, task: Task, cut_short: bool
) -> None:
    """Park the task of an attempt that the budget cut short."""
    spent = attempt.allowance is not None and await enforce(tx, config, attempt.agent)
    if spent and cut_short and attempt.state == "live" and task.state is State.OPEN:
        await work.park(tx, task, f"the budget of {attempt.agent} is spent; its work is saved")
