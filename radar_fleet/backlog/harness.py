"""The files that sit beside a list: its gate scripts, its set-up and its instructions."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from radar_fleet.errors import RadarError
from radar_fleet.system.files import read_text
from radar_fleet.system.git import Git

FOLDERS = (".agentum-harness", ".harness")
ID_VARIABLE = "HARNESS_FEATURE_ID"

_SIZE_LIMIT = 256 * 1024


class Script(NamedTuple):
    path: Path
    text: str
    run: str  # the command, from the harness's working folder
    pinned: tuple[tuple[str, bytes], ...]  # itself, unless the branch holds it as it is


class Harness:
    """Each file is read when it is asked for, so one that is not used cannot fail an import."""

    def __init__(self, list_path: Path, repository: Path, branch: str) -> None:
        self._folder = list_path.parent
        self._repository = repository
        self._branch = branch
        self._inside = self._folder.is_relative_to(repository)
        # Agentum runs its scripts from the folder that holds the harness.
        is_nested = self._inside and self._folder != repository and self._folder.name in FOLDERS
        self._workdir = self._folder.parent if is_nested else repository
        self.own_paths = [str(list_path.relative_to(repository))] if self._inside else []

    def instructions(self) -> str | None:
        path = self._folder / "AGENTS.md"
        text = read_text(path, _SIZE_LIMIT) if path.is_file() else ""
        return text.replace("\r\n", "\n").strip() or None

    def script(self, name: str) -> Script | None:
        path = self._folder / name
        if not path.is_file():
            return None
        text = read_text(path, _SIZE_LIMIT)
        if text.partition("\n")[0].endswith("\r"):
            cause = f"{path} has Windows line ends, which bash cannot run."
            raise RadarError(cause, "Save it with LF.")
        if not self._inside:
            # No tree holds it, so the command carries it.
            return Script(path, text, shlex.join(["bash", "-c", text, name]), ())
        in_tree, content = str(path.relative_to(self._repository)), path.read_bytes()
        committed = f"refs/heads/{self._branch}:{in_tree}"
        same = (
            Git(self._repository).run("cat-file", "blob", committed, check=False).stdout == content
        )
        run = shlex.join(["bash", os.path.relpath(path, self._workdir)])
        return Script(path, text, run, () if same else ((in_tree, content),))

    def command(self, scripts: list[Script], item_id: str | None = None) -> str:
        """Runs the scripts in turn, from the root of a tree."""
        variable = "" if item_id is None else f"{ID_VARIABLE}={shlex.quote(item_id)} "
        steps = [variable + script.run for script in scripts]
        if self._workdir != self._repository:
            steps.insert(0, shlex.join(["cd", str(self._workdir.relative_to(self._repository))]))
        return " && ".join(steps)
