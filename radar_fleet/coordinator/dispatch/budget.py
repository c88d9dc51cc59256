"""Budgets. Each paid attempt is given a share of what is left, so together they stay inside it."""

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.config import Config
from radar_fleet.errors import RadarError
from radar_fleet.model import Attempt, Pause, Purse, Resource, State, Task, holds
from radar_fleet.registry import attempts, pauses, work
from radar_fleet.registry.database import Reader, Transaction


def check_measurable(config: Config) -> None:
    for name, agent in config.agents.items():
        if agent.api and (agent.command or not TRAITS[name].measures_cost):
            raise RadarError(
                f"agents.{name}.api sets a budget, but {name} does not report what it spends.",
                f"Remove `api` from {config.file}, and log {name} in to an account instead.",
            )


async def purses(db: Reader, config: Config) -> dict[str, Purse]:
    """Of the agents that run on an API key."""
    budgets = {name: agent.api.budget_usd for name, agent in config.agents.items() if agent.api}
    return {name: await attempts.purse(db, name, usd) for name, usd in budgets.items()}


async def enforce(tx: Transaction, config: Config) -> list[str]:
    """Pause the agents whose budgets are spent, and stop their attempts. Returns their names."""
    spent = {name: purse for name, purse in (await purses(tx, config)).items() if purse.spent}
    for name, purse in spent.items():
        reason = f"its budget of ${purse.budget:.2f} is spent; raise budget_usd in {config.file}"
        await pauses.pause(tx, Pause(Resource(name), "budget", reason, "radar go", tx.now, None))
    for attempt in await attempts.all_live(tx) if spent else ():
        if attempt.agent in spent and attempt.allowance is not None and not attempt.stop:
            await attempts.ask_to_stop(tx, attempt, "budget")
    return list(spent)


async def after_ending(
    tx: Transaction, config: Config, attempt: Attempt, task: Task, cut_short: bool
) -> None:
    """Park the task of an attempt that the budget cut short."""
    spent = attempt.allowance is not None and attempt.agent in await enforce(tx, config)
    if spent and cut_short and attempt.state == "live" and task.state is State.OPEN:
        await work.park(tx, task, holds.BudgetSpent(attempt.agent))
