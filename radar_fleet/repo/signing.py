"""Making the commits that land: as the user, and signed if theirs are."""

import functools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from radar_fleet.errors import GitError, RadarError
from radar_fleet.repo.repository import git_command
from radar_fleet.system.git import INTERNAL_IDENTITY, Git

SIGNING_TIMEOUT = 20.0

_ROLES = ("AUTHOR", "COMMITTER")

# git passes no options to gpg, and gpg's agent would open a dialog that nobody is there to answer.
_QUIET_GPG = '#!/bin/sh\nexec "$RADAR_GPG" --batch --no-tty --pinentry-mode error "$@"\n'


class CannotSign(RadarError):
    """The user's commits are signed, and signing needs the user."""


class Identity:
    """The settings are read once, so make a new one to see changes."""

    def __init__(self, git: Git) -> None:
        self.git = git

    @functools.cached_property
    def signs(self) -> bool:
        ask = ("config", "--type=bool", "--default=false", "commit.gpgSign")
        return self.git.text(*ask) == "true"

    @functools.cached_property
    def _env(self) -> dict[str, str]:
        """radar stands in where git does not know who the user is."""
        asked = [self.git.run("var", f"GIT_{role}_IDENT", check=False) for role in _ROLES]
        if all(done.stdout for done in asked):
            return {}
        self._require_checkout()
        return INTERNAL_IDENTITY

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        text = message.replace("\0", "").encode(errors="replace")
        args = ["commit-tree", tree, *(word for parent in parents for word in ("-p", parent))]
        if not self.signs:
            return self.git.text(*args, "--no-gpg-sign", stdin=text, env=self._env)
        try:
            return self._sign(args, text)
        except GitError as error:
            self._require_checkout()
            stop_signing = git_command(self.git.path, "config", "commit.gpgSign", "false")
            raise CannotSign(
                f"Your commits are signed, and signing does not work unattended: {error.cause}",
                f"Unlock the key in its agent for the whole run, or run `{stop_signing}`.",
            ) from None

    def prove(self, commit: str) -> None:
        """Raise now if a landing on `commit` could not be signed later."""
        if self.signs:
            self.commit(f"{commit}^{{tree}}", [commit], "Try the signing key")

    def _require_checkout(self) -> None:
        """A checkout that is away says nothing about the user's name or key."""
        self.git.run("rev-parse")

    def _setting(self, name: str) -> str:
        return os.fsdecode(self.git.run("config", name, check=False).stdout).strip()

    def _sign(self, args: Sequence[str], message: bytes) -> str:
        """Fails where it would ask for a passphrase."""
        env = {**self._env, "SSH_ASKPASS_REQUIRE": "never", "GPG_TTY": "", "DISPLAY": ""}
        gpg = self._setting("gpg.openpgp.program") or self._setting("gpg.program") or "gpg"
        # Not in /tmp, which may forbid running programs.
        beside = self.git.text("rev-parse", "--absolute-git-dir")
        with tempfile.TemporaryDirectory(prefix="radar-sign-", dir=beside) as folder:
            if Path(gpg).name in ("gpg", "gpg2"):
                wrapper = Path(folder, "gpg")
                wrapper.write_text(_QUIET_GPG)
                wrapper.chmod(0o700)
                env["RADAR_GPG"] = os.path.expanduser(gpg)
                args = ["-c", f"gpg.openpgp.program={wrapper}", *args]
            made = self.git.run(*args, "-S", stdin=message, env=env, timeout=SIGNING_TIMEOUT)
        return made.stdout.decode().strip()
