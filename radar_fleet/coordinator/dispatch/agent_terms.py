"""What an agent is started with, and what it may reach."""

import os
from pathlib import Path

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
    config: Config, host: Host, agent: str, project: Project | None, projects: dict[str, Project]
) -> Confinement | None:
    """None where the user has chosen to do without: `sandbox = "off"`, or a command on a host."""
    settings = config.agent(agent)
    if config.sandbox == "off" if host.is_local else settings.command:
        return None
    read = [_from_home(path) for path in project.sandbox_read] if project else []
    if not host.is_local:
        return Confinement(checkout=None, read=read, keep=list(settings.keep), hide=[])
    shown = (project.path, *project.sandbox_read) if project else ()
    others = [other.path for other in projects.values() if other.path not in shown]
    return Confinement(
        checkout=str(project.path) if project else None,
        read=read,
        keep=list(settings.keep),
        hide=[str(path) for path in (config.home, *others)],
    )


def _from_home(path: Path) -> str:
    """So that ~/.npmrc means each host's own."""
    home = Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
