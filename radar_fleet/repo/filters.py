"""Running the user's git filters, such as transcrypt's, on content that is not in their checkout.

A filter has the user's keys. So their own git runs it, in their checkout, on standard input.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from radar_fleet.errors import GitError
from radar_fleet.repo.repository import git_command
from radar_fleet.system.git import Git

_NO_VALUE = ("unspecified", "unset", "set")


class FilterError(GitError):
    """A file could not be put through its filter."""


class Filters:
    """The user's git, with an index and objects of its own, so that their repository gets none."""

    def __init__(self, checkout: Path, scratch: Path) -> None:
        self._scratch = scratch
        self.git = Git(checkout, {"GIT_OBJECT_DIRECTORY": str(scratch / "objects")})

    def attribute(self, name: str, commit: str, paths: Collection[str]) -> dict[str, str]:
        """Its value for those of `paths` that have one, by `commit` and the user's own files."""
        env = _settings({"core.splitIndex": "false", "core.sparseCheckout": "false"})
        env["GIT_INDEX_FILE"] = str(self._scratch / "index")
        self.git.run("read-tree", commit, env=env)
        return self._check_attribute(name, paths, env, "--cached")

    @cached_property
    def commands(self) -> dict[str, str]:
        """By setting, such as filter.crypt.clean."""
        pattern = r"^filter\..*\.(clean|smudge|process)$"
        listed = self.git.run("config", "-z", "--get-regexp", pattern, check=False).stdout
        rows = (row.partition("\n") for row in os.fsdecode(listed).split("\0"))
        return {setting: command for setting, _, command in rows if setting}

    def runs(self, path: str) -> bool:
        """Whether a filter's command names this file of the checkout."""
        named = re.compile(rf"""(^|[\s'"/=]){re.escape(path)}($|[\s'";|&)])""")
        return any(map(named.search, self.commands.values()))

    def as_added(self, path: str, content: bytes) -> bytes:
        """What `git add` would store, by the attributes that are now in the checkout."""
        if name := self._check_attribute("filter", [path], {}).get(path):
            return self.clean(name, path, content)
        blob = self.git.text("hash-object", "-w", f"--path={path}", "--stdin", stdin=content)
        return self.git.run("cat-file", "blob", blob).stdout

    def clean(self, name: str, path: str, content: bytes) -> bytes:
        """The form in which this filter has `content` stored."""
        env = self._choosing(name, path, "clean")
        blob = self._run(name, path, content, env, "hash-object", "-w", f"--path={path}", "--stdin")
        stored = self.git.run("cat-file", "blob", blob.decode().strip()).stdout
        if content and not stored:
            raise FilterError(
                f"The git filter {name} leaves nothing of {path}.",
                "Some, such as transcrypt, skip a file that is missing from your checkout. Put any"
                f" text into {self.git.path / path}, and delete it once the work has passed.",
            )
        return stored

    def smudge(self, name: str, path: str, content: bytes) -> bytes:
        """What the user would find in their checkout. It is for no host, check or message."""
        env = self._choosing(name, path, "smudge")
        blob = self.git.text("hash-object", "-w", "--stdin", stdin=content)
        return self._run(name, path, b"", env, "cat-file", "--filters", f"--path={path}", blob)

    def _has(self, name: str, step: str) -> bool:
        return any(self.commands.get(f"filter.{name}.{each}") for each in (step, "process"))

    def _choosing(self, name: str, path: str, step: str) -> dict[str, str]:
        """The environment in which git picks this filter, and fails when it fails."""
        if not any(self._has(name, each) for each in ("clean", "smudge")):
            as_is = git_command(self.git.path, "config", f"filter.{name}.clean", "cat")
            raise FilterError(
                f"{path} needs the git filter {name}, which is not set up in {self.git.path}.",
                f"Set it up, or run `{as_is}` to store such files as they are.",
            )
        # The checkout may be on a branch that lacks the attribute, and git has no way to name
        # a filter. This file speaks wherever the checkout's own are silent.
        fallback = self._scratch / "attributes"
        fallback.write_bytes(os.fsencode(f"* filter={name}\n"))
        settings = {"core.attributesFile": str(fallback), "core.safecrlf": "false"}
        if self._has(name, step):
            settings[f"filter.{name}.required"] = "true"
        env = _settings(settings)
        if self._check_attribute("filter", [path], env).get(path) != name:
            raise FilterError(
                f"{path} needs the git filter {name}, but the attributes that are now in"
                f" {self.git.path} say otherwise.",
                "Check out the project's branch there.",
            )
        return env

    def _run(self, name: str, path: str, stdin: bytes, env: dict[str, str], *args: str) -> bytes:
        done = self.git.run(*args, stdin=stdin, env=env, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0][:300]
            raise FilterError(f"The git filter {name} fails on {path}: {said}", "Mend the filter.")
        return done.stdout

    def _check_attribute(
        self, name: str, paths: Collection[str], env: dict[str, str], *flags: str
    ) -> dict[str, str]:
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        args = ("check-attr", *flags, "-z", "--stdin", name)
        fields = self.git.text(*args, stdin=asked, env=env).split("\0")[:-1]
        found = zip(fields[::3], fields[2::3], strict=True)
        return {path: value for path, value in found if value not in _NO_VALUE}


@contextmanager
def filters_of(checkout: Path, *others: Path) -> Iterator[Filters]:
    """They can read the objects in the folders `others` too."""
    own = Git(checkout).text("rev-parse", "--path-format=absolute", "--git-path", "objects")
    folders = "".join(f"{folder}\n" for folder in (own, *others))
    with tempfile.TemporaryDirectory(prefix="radar-filters-") as scratch:
        alternates = Path(scratch, "objects/info/alternates")
        alternates.parent.mkdir(parents=True)
        alternates.write_bytes(os.fsencode(folders))
        yield Filters(checkout, Path(scratch))


def _settings(settings: dict[str, str]) -> dict[str, str]:
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
