"""What attempts have used."""

from radar_fleet.config import Config
from radar_fleet.registry import attempts, history
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json


def _usage(sums: Json) -> Json:
    priced = sums.pop("priced")
    cost = round(sums["cost_usd"], 6) if priced else None
    return sums | {"cost_usd": cost, "unpriced": sums["attempts"] - priced}


async def spend(db: Reader, config: Config, since: float) -> Json:
    """Of the attempts launched from `since` on."""
    rows, budgets = await history.spend_by_agent(db, since), []
    for name, agent in config.agents.items():
        if agent.api:
            most, left, _ = await attempts.purse(db, name, agent.api.budget_usd)
            budgets.append({"agent": name, "spent_usd": most - left, "budget_usd": most})
    return {
        **_usage({name: sum(row[name] for row in rows) for name in history.SUMS}),
        "since": since,
        "agents": [_usage(dict(row)) for row in rows],
        "budgets": budgets,
    }
