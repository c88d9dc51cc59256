"""A command launched on a host just as an agent is, but with no task and no record."""

import base64
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from radar_fleet.config import Config, Host, Project
from radar_fleet.coordinator.dispatch.agent_terms import confinement
from radar_fleet.coordinator.dispatch.ladder import agent_order
from radar_fleet.gate.checks.checkout import copied_files, project_env
from radar_fleet.hosts.link import Link
from radar_fleet.protocol import AgentSpec, Event, HostFacts, Launch
from radar_fleet.system.git import INTERNAL_IDENTITY, Git
from radar_fleet.system.secrets import secret_values, secrets_in_files

TASK = "doctor"


@contextmanager
def empty_repository() -> Iterator[tuple[Git, str]]:
    """With a commit that is always the same, so that a host stores it once."""
    dates = {f"GIT_{role}_DATE": "2020-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}
    with tempfile.TemporaryDirectory(prefix="radar-") as folder:
        git = Git(Path(folder), INTERNAL_IDENTITY | dates)
        git.run("init", "--quiet", "--template=", "--object-format=sha1")
        yield git, git.text("commit-tree", "--no-gpg-sign", "-m", "Empty", git.text("mktree"))


def describe(command: str, commit: str, seconds: float, env: Mapping[str, str] = {}) -> Launch:
    token = os.urandom(8).hex()
    return Launch(
        attempt=f"{TASK}.{token}",
        task=TASK,
        number=1,
        fence=1,
        incarnation=token,
        project=f".{TASK}",  # which no project can be named
        base=commit,
        start=commit,
        goal="",
        accept="",
        brief="",
        notes=[],
        agent=AgentSpec(
            name=TASK,
            command=command,
            model=None,
            env=dict(env),
            key_env=None,
            budget_usd=None,
            yolo=False,
            resume=None,
        ),
        setup="",
        env={},
        files={},
        ignores=[],
        secrets=list(secret_values(env)),
        deadline=seconds,
        stall_after=2 * seconds,
        heartbeat=seconds,
        confine=None,
    )


def as_agent(
    config: Config, host: Host, name: str, command: str, commit: str, seconds: float
) -> Launch:
    """With the agent's environment, login and sandbox: it can write to the files that it reads."""
    agent = config.agent(name)
    launch = describe(command, commit, seconds, agent.env)
    launch["agent"]["name"] = name
    launch["agent"]["key_env"] = agent.api.key_env if agent.api else None
    launch["confine"] = confinement(config, host, name, None, {})
    return launch


def unqueued(host: Host) -> Host:
    """The host, for a question that need not wait for a turn in a scheduler's queue."""
    return host._replace(launcher="process", memory_max=None, cpu_quota=None)


def in_project(
    config: Config,
    host: Host,
    facts: HostFacts,
    project: Project,
    projects: dict[str, Project],
    commit: str,
    command: str,
) -> Launch:
    """The project's setup and then `command`, as the host's first agent would meet them."""
    launch = describe(command, commit, config.verify_timeout)
    files, env = copied_files(project), project_env(project)
    there = (n for n in agent_order(config) if config.agent(n).command or n in facts["agents"])
    agent = launch["agent"]["name"] = next(there, TASK)
    launch["project"], launch["setup"], launch["env"] = project.name, project.setup, env
    launch["secrets"] = [*secret_values(env), *secrets_in_files(files.values())]
    launch["files"] = {path: base64.b64encode(data).decode() for path, data in files.items()}
    launch["confine"] = confinement(config, host, agent, project, projects)
    return launch


async def until(link: Link, launch: Launch, *kinds: str) -> Event:
    """The probe's next event of these kinds, or else its last, which frees its tree."""
    while True:
        mine = [event for event in await link.receive() if event["attempt"] == launch["attempt"]]
        if mine and mine[-1]["kind"] == "ended":
            await link.acknowledge([launch["attempt"]])
            return mine[-1]
        if wanted := [event for event in mine if event["kind"] in kinds]:
            return wanted[-1]


async def clear_away(link: Link) -> None:
    """Free the trees of ended probes that an interrupted doctor left."""
    if left := [name for name in await link.unacknowledged() if name.startswith(f"{TASK}.")]:
        await link.follow(dict.fromkeys(left, 0))
        await link.acknowledge(left)
