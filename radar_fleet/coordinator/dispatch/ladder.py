"""The ladder: three attempts by the first agent, then three by another."""

from collections.abc import Sequence
from typing import NamedTuple

from radar_fleet.config import Config
from radar_fleet.model import BUILT_IN_AGENTS, RUNG, Attempt, Task
from radar_fleet.registry.attempts import first_agent


class Rung(NamedTuple):
    agents: list[str]  # in order; one is passed over only if it is paused or missing
    last_resort: str | None  # the first agent again, if none of those can be waited for


def agent_order(config: Config) -> list[str]:
    return list(config.agent_order or dict.fromkeys([*config.agents, *BUILT_IN_AGENTS]))


def rung(config: Config, task: Task, history: Sequence[Attempt]) -> Rung:
    order = agent_order(config)
    charged = [a.agent for a in history if a.charged and a.round == task.round]
    if len(charged) < RUNG and task.agent:
        return Rung([task.agent], None)
    # The agent that holds the conversation goes on, unless it has had its three.
    if len(charged) < RUNG:
        return Rung(sorted(order, key=lambda agent: agent not in charged[-1:]), None)
    first = first_agent(task, history)
    if task.agent and task.agent != first:  # an edit has named who is to go on
        return Rung([task.agent], None)
    others = [agent for agent in order if agent != first]
    return Rung(sorted(others, key=lambda agent: agent not in charged[RUNG:][-1:]), first)


def model_for(config: Config, task: Task, agent: str, history: Sequence[Attempt]) -> str | None:
    """A task's model names one of its first agent's, so another agent uses its own."""
    first = task.agent or (history[0].agent if history else agent)
    return (task.model if agent == first else None) or config.agent(agent).model


def _is_relay(task: Task, last: Attempt) -> bool:
    return last.round == task.round and last.number <= RUNG <= task.charges


def session_to_resume(task: Task, history: Sequence[Attempt], agent: str, host: str) -> str | None:
    if not history or _is_relay(task, last := history[-1]):
        return None
    same = (last.agent, last.host, last.round) == (agent, host, task.round)
    # A conversation that ended in a crash may be what caused it.
    usable = last.state == "ended" and last.outcome != "crashed"
    return last.session if same and usable else None


def what_changes(
    task: Task, history: Sequence[Attempt], agent: str, host: str, base: str
) -> list[str]:
    """How this attempt differs from the one before."""
    if not history:
        return []
    last = history[-1]
    changes = [task.change] if task.change else []
    if agent != last.agent:
        changes.append(f"{agent} takes over from {last.agent}, with a hand-over brief")
    elif _is_relay(task, last):
        changes.append(f"{agent} starts a fresh conversation, as there is no other agent")
    if last.failure:
        changes.append("the failure is attached")
    elif last.state == "live":
        changes.append(f"the lease on {last.host} ran out")
    elif not task.change:
        changes.append(f"it goes on after {(last.fault or 'an interruption').replace('_', ' ')}")
    if host != last.host:
        changes.append(f"it moves to {host}")
    if base != last.base:
        changes.append(f"it starts from a newer base, {base[:12]}")
    return changes
