"""What task each item of a list asks for, held to the same rules as `task new`."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from anyio.to_thread import run_sync

from radar_fleet.backlog.harness import ID_VARIABLE, Harness, Script
from radar_fleet.backlog.items import FeatureList, Item
from radar_fleet.config import Project
from radar_fleet.errors import RadarError
from radar_fleet.gate.acceptance.can_fail import can_fail
from radar_fleet.model import GOAL_LIMIT, NewTask, Options
from radar_fleet.operations.opening import check_task, read_pinned
from radar_fleet.operations.projects import choose_project
from radar_fleet.repo.repository import find_repository
from radar_fleet.session import Session
from radar_fleet.wording import some

_NAMED = 20  # items that are named for one message


class Findings:
    """Messages about items. Each is given once, with the items that it is about."""

    def __init__(self) -> None:
        self._labels: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, label: str, message: str) -> None:
        self._labels[message].append(label)

    def lines(self) -> list[str]:
        return [f"{some(labels, _NAMED)}: {message}" for message, labels in self._labels.items()]


class _Place:
    """A list as seen from one project."""

    def __init__(self, features: FeatureList, project: Project) -> None:
        if features.wants_review and project.deliver != "review":
            cause = f"hitl_at_qa asks for your review, but {project.name} lands work without one."
            entry = f'[projects.{project.name}], with path = "{project.path}"'
            fix = f'Set deliver = "review" under {entry} in config.toml, or hitl_at_qa to false.'
            raise RadarError(cause, fix)
        self.project = project
        self.harness = Harness(features.path, project.path, project.branch or "HEAD")
        init = self.harness.script("init.sh") if features.is_agentum else None
        self.pinned = init.pinned if init else ()
        self.options = Options(
            preface=self.harness.instructions(),
            setup=self.harness.command([init]) if init else None,
            deadline=features.deadline,
            tries=features.tries,
            yolo=features.yolo,
            ignored=self.harness.own_paths or (),
        )

    @cached_property
    def gate(self) -> list[Script] | RadarError:
        """The scripts that judge items with no command, or why there are none."""
        try:
            if (verify := self.harness.script("verify.sh")) is None:
                fix = "Give it an `accept`, pass --accept CMD, or put a verify.sh beside the list."
                return RadarError("no command to check it with (prose is never run).", fix)
            if not can_fail(verify.text):
                fix = "Make it exit non-zero while a feature does not work, or pass --accept CMD."
                return RadarError(f"{verify.path} cannot fail, so it proves nothing.", fix)
            return [verify, *filter(None, [self.harness.script("qa.sh")])]
        except RadarError as error:
            return error


class Terms:
    def __init__(
        self, session: Session, features: FeatureList, project: str | None, accept: str | None
    ) -> None:
        self._session = session
        self._features = features
        self._project = project
        self._accept = accept
        self._places: dict[str | None, _Place | RadarError] = {}
        self._checked: dict[object, list[str] | RadarError] = {}
        self.problems = Findings()
        self.warnings = Findings()

    async def of_items(self, earlier: Mapping[str, tuple[str, str]]) -> dict[str, NewTask]:
        """By key, without dependencies. `earlier` has the project and command of known items."""
        terms = {}
        # Items that are added to a list join its other tasks, wherever the command is run.
        usual = next((project for project, _ in earlier.values()), None)
        for item in self._features.items:
            project, accept = earlier.get(item.key, (usual, None))
            try:
                place = await self._place(item.project or self._project or project)
                terms[item.key] = await run_sync(self._of_item, item, place, accept)
            except RadarError as error:
                self.problems.add(item.label, str(error.with_traceback(None)))
        return terms

    async def _place(self, name: str | None) -> _Place:
        if name not in self._places:
            try:
                folder = None
                with suppress(RadarError):  # a list outside any repository is for the current one
                    folder = await run_sync(find_repository, self._features.path.parent)
                project = await choose_project(self._session, name, folder)
                self._places[name] = await run_sync(_Place, self._features, project)
            except RadarError as error:
                self._places[name] = error
        if isinstance(place := self._places[name], RadarError):
            raise place
        return place

    def _of_item(self, item: Item, place: _Place, earlier: str | None) -> NewTask:
        own = item.accept or (None if self._accept else self._features.accept)
        accept = shape = own or self._accept
        pinned = place.pinned
        if accept is None:
            if not isinstance(gate := place.gate, RadarError):
                accept, shape = place.harness.command(gate, item.id), place.harness.command(gate)
                pinned += tuple(file for script in gate for file in script.pinned)
            elif earlier and not (self._features.path.parent / "verify.sh").exists():
                accept = shape = earlier
            else:
                raise gate
        for path, _ in pinned:
            note = f"{path} is not committed as it is now, so it will land with the work."
            self.warnings.add(item.label, note)
        pinned += read_pinned(place.project, item.with_files)
        # The gate runs a shared command once for a whole train, unless its environment differs.
        has_no_use_for_id = self._features.is_toml and own and ID_VARIABLE not in own
        env = None if has_no_use_for_id else {ID_VARIABLE: item.id}
        new = NewTask(
            project=place.project.name,
            goal=item.goal,
            accept=accept,
            agent=item.agent,
            model=item.model,
            may_change=item.may_change,
            locks=item.locks,
            priority=item.priority if self._features.is_toml else 0,
            pinned=pinned,
            options=place.options._replace(env=env),
        )
        goal = "-" if len(item.goal) <= GOAL_LIMIT else item.goal
        self._check(item, place, new._replace(goal=goal, accept=shape or accept, options=None))
        return new

    def _check(self, item: Item, place: _Place, shape: NewTask) -> None:
        """Items that differ only in their goal and id are checked once."""
        if shape not in self._checked:
            try:
                self._checked[shape] = check_task(self._session.config, place.project, shape)
            except RadarError as error:
                self._checked[shape] = error
        if isinstance(found := self._checked[shape], RadarError):
            raise found
        for warning in found:
            self.warnings.add(item.label, warning)
