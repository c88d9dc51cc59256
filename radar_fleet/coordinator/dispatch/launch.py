"""Putting together everything that a keeper needs to run an attempt."""

import base64

from anyio.to_thread import run_sync

from radar_fleet.config import Config
from radar_fleet.coordinator.dispatch.agent_terms import agent_spec, confinement
from radar_fleet.coordinator.dispatch.brief import Story, write_brief
from radar_fleet.gate.checks.checkout import copied_files, project_env
from radar_fleet.memory.notes import memory_folder
from radar_fleet.memory.recall import recall
from radar_fleet.model import Attempt, Task
from radar_fleet.protocol import Launch, Note
from radar_fleet.registry import attempts, tasks
from radar_fleet.repo.ignored import personal_ignores
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session
from radar_fleet.system.git import Git
from radar_fleet.system.secrets import Redactor, secret_values, secrets_in_files

BRIEF_NOTES = 4_000  # characters of notes in the brief
SEARCHABLE_NOTES = 100_000  # and of those that the worker's `radar` can search
HEARTBEAT_MOST = 15.0


async def describe(session: Session, attempt: Attempt) -> tuple[Launch, Git]:
    """The launch, from the registry alone, so a coordinator that adopts it can send it too."""
    config, registry = session.config, session.registry
    task = await tasks.get(registry, attempt.task)
    projects = await session.projects()
    project = projects[task.project]
    git = store_of(config, project)

    earlier = [a for a in await attempts.of_task(registry, task.id) if a.fence < attempt.fence]
    answers = await tasks.answers(registry, task.id)
    feedback = await tasks.feedback(registry, task.id)
    pinned = await tasks.pinned_paths(registry, task.id)
    diff = ""
    if earlier and not attempt.resumes and attempt.start != attempt.base:
        args = ("diff-tree", "-p", "--stat", "-M", attempt.base, attempt.start)
        diff = (await run_sync(git.run, *args)).stdout.decode(errors="replace")
    close, notes = await run_sync(_notes, config, task)
    files = await run_sync(copied_files, project)

    agent = agent_spec(config, task, attempt)
    env = project_env(project) | task.env
    key = agent["env"].get(agent["key_env"] or "")
    secrets = [*secret_values(env), *secret_values(agent["env"]), *([key] if key else [])]
    secrets += secrets_in_files(files.values())
    story = Story(task, attempt, earlier, answers, feedback, pinned, diff, close)
    launch = Launch(
        attempt=attempt.id,
        task=task.name,
        number=attempt.number,
        fence=attempt.fence,
        incarnation=attempt.incarnation,
        project=project.name,
        base=attempt.base,
        start=attempt.start,
        goal=task.goal,
        accept=task.accept,
        brief=Redactor(secrets)(write_brief(story)),
        notes=notes,
        agent=agent,
        setup=task.options.setup or project.setup,
        env=env,
        files={path: base64.b64encode(data).decode() for path, data in files.items()},
        ignores=await run_sync(personal_ignores, project.path),
        secrets=secrets,
        deadline=task.options.deadline or config.deadline,
        stall_after=config.stall_after,
        heartbeat=min(config.lease / 6, HEARTBEAT_MOST),
        confine=confinement(config, config.hosts[attempt.host], attempt.agent, project, projects),
    )
    return launch, git


def _notes(config: Config, task: Task) -> tuple[list[Note], list[Note]]:
    """The notes for the brief, and the wider choice that the worker can search."""
    if not memory_folder(config.home).exists():
        return [], []
    about = (config.home, task.project, f"{task.goal}\n{task.accept}")
    return recall(*about, BRIEF_NOTES), recall(*about, SEARCHABLE_NOTES)
