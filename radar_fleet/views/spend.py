"""What attempts have used."""

from radar_fleet.config import Config
from radar_fleet.registry.database import Reader
from radar_fleet.views import Json

_SUMS = ("attempts", "priced", "cost_usd", "input_tokens", "output_tokens")


def _usage(sums: Json) -> Json:
    priced = sums.pop("priced")
    cost = round(sums["cost_usd"], 6) if priced else None
    return sums | {"cost_usd": cost, "unpriced": sums["attempts"] - priced}


async def spend(db: Reader, config: Config, since: float) -> Json:
    """Of the attempts launched from `since` on. Whole hours are read from running totals."""
    hour = -int(-since // 3600)
    rows = await db.all(
        f"SELECT agent, {', '.join(f'sum({name}) AS {name}' for name in _SUMS)} FROM ("
        f" SELECT agent, {', '.join(_SUMS)} FROM spend WHERE hour >= ? UNION ALL"
        " SELECT agent, 1, cost_usd NOTNULL, ifnull(cost_usd, 0), ifnull(input_tokens, 0),"
        " ifnull(output_tokens, 0) FROM attempts WHERE launched_at >= ? AND launched_at < ?"
        ") GROUP BY agent",
        *(hour, since, hour * 3600),
    )
    budgets = []
    for name, agent in config.agents.items():
        if agent.api:
            from radar_fleet.coordinator.dispatch.budget import purse

            if funds := await purse(db, agent):
                most = agent.api.budget_usd
                budgets.append({"agent": name, "spent_usd": most - funds.left, "budget_usd": most})
    return {
        **_usage({name: sum(row[name] for row in rows) for name in _SUMS}),
        "since": since,
        "agents": [_usage(dict(row)) for row in rows],
        "budgets": budgets,
    }
