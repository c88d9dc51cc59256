"""What an agent is started with, and what it may reach."""

import os

from radar_fleet.config import Config, Host, Project
from radar_fleet.model import Attempt, Task
from radar_fleet.protocol import AgentSpec, Confinement


def agent_spec(config: Config, task: Task, attempt: Attempt) -> AgentSpec:
    agent = config.agent(attempt.agent)
    key_env = agent.api.key_env if agent.api and attempt.allowance is not None else None
    key = {key_env: os.environ[key_env]} if key_env and key_env in os.environ else {}
    return AgentSpec(
        name=agent.name,
        command=agent.command,
        model=attempt.model,
        env=key | dict(agent.env),
        key_env=key_env,
        budget_usd=attempt.allowance,
        yolo=agent.yolo or task.options.yolo,
        resume=attempt.resumes,
    )


def confinement(
    config: Config, host: Host, agent: str, project: Project, projects: dict[str, Project]
) -> Confinement | None:
    if config.sandbox == "off" or not host.is_local:
        return None
    others = [str(other.path) for other in projects.values() if other.name != project.name]
    return Confinement(
        checkout=str(project.path),
        read=[str(path) for path in project.sandbox_read],
        hide=[str(config.home), *others],
    )
