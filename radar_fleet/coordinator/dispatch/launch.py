"""Putting together everything that a keeper needs to run an attempt."""

import base64
import time
from pathlib import Path

from anyio import to_thread

from radar_fleet.config import Config
from radar_fleet.coordinator.dispatch.agent_terms import agent_spec, confinement
from radar_fleet.coordinator.dispatch.brief import Story, write_brief
from radar_fleet.gate.checks.checker import copied_files, project_env
from radar_fleet.memory.notes import memory_folder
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
IGNORES_FRESH = 2.0  # seconds, so that a burst of launches asks git once


class Launches:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ignores: dict[Path, tuple[float, list[str]]] = {}

    async def describe(self, attempt: Attempt) -> tuple[Launch, Git]:
        """The launch, from the registry alone, so a coordinator that adopts it can send it too."""
        config, registry = self._session.config, self._session.registry
        task = await tasks.get(registry, attempt.task)
        projects = await self._session.projects()
        project = projects[task.project]
        git = store_of(config, project)

        earlier = await attempts.of_task(registry, task.id) if attempt.fence > 1 else []
        earlier = [other for other in earlier if other.fence < attempt.fence]
        answers = await tasks.answers(registry, task.id) if earlier else []
        feedback = await tasks.feedback(registry, task.id) if task.round > 1 else []
        pinned = (
            await tasks.pinned_paths(registry, task.id) if attempt.start != attempt.base else []
        )
        diff = ""
        if earlier and not attempt.resumes and attempt.start != attempt.base:
            args = ("diff-tree", "-p", "--stat", "-M", attempt.base, attempt.start)
            diff = (await to_thread.run_sync(git.run, *args)).stdout.decode(errors="replace")
        close, notes = await _notes(config, task)
        files = await to_thread.run_sync(copied_files, project) if project.copy else {}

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
            ignores=await self._ignores_of(project.path),
            secrets=secrets,
            deadline=task.options.deadline or config.deadline,
            stall_after=config.stall_after,
            heartbeat=min(config.lease / 6, HEARTBEAT_MOST),
            confine=confinement(
                config, config.hosts[attempt.host], attempt.agent, project, projects
            ),
        )
        return launch, git

    async def _ignores_of(self, checkout: Path) -> list[str]:
        good_until, patterns = self._ignores.get(checkout, (0, []))
        if time.monotonic() > good_until:
            patterns = await to_thread.run_sync(personal_ignores, Git(checkout))
            self._ignores[checkout] = time.monotonic() + IGNORES_FRESH, patterns
        return patterns


async def _notes(config: Config, task: Task) -> tuple[list[Note], list[Note]]:
    """The notes for the brief, and the wider choice that the worker can search."""
    if not memory_folder(config.home).exists():
        return [], []
    from radar_fleet.memory.recall import recall

    def both() -> tuple[list[Note], list[Note]]:
        about = (config.home, task.project, f"{task.goal}\n{task.accept}")
        return recall(*about, BRIEF_NOTES), recall(*about, SEARCHABLE_NOTES)

    return await to_thread.run_sync(both)
