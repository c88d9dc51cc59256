"""A project's store: the bare repository in radar's home that holds its trunk and snapshots."""

import fcntl
import functools
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from anyio import NoEventLoopError, from_thread

from radar_fleet.config import Config, Project
from radar_fleet.errors import GitError
from radar_fleet.registry import stores
from radar_fleet.repo import moving_in
from radar_fleet.repo.bare import MIRROR, SHARED, Bare
from radar_fleet.system.files import remove_tree
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import store_pack, write_pack

FOLDER = "stores"


def _check_cancelled() -> None:
    with suppress(NoEventLoopError):  # not one of anyio's threads, so nothing can cancel it
        from_thread.check_cancelled()


# system/git.py is shipped to hosts, which have no anyio.
Git.check_cancelled = staticmethod(_check_cancelled)


class Store(Bare):
    """It is made when git first runs in it. That can take a while, and git runs in a thread."""

    def __init__(self, home: Path, name: str, project: Project) -> None:
        super().__init__(home / FOLDER / f"{name}.git")
        self.home, self.name, self.project = home, name, project
        self.objects = self.path / "objects"
        # The folder of a checkout that is unmounted may lie inside some other repository.
        alone = {"GIT_CEILING_DIRECTORIES": str(project.path.resolve().parent)}
        self.checkout = Git(project.path, alone)
        # The user's identity, signing key, merge drivers and attributes, on the store's objects.
        self.as_user = Git(project.path, alone | {"GIT_OBJECT_DIRECTORY": str(self.objects)})
        self._made = False

    def argv(self, *args: str) -> list[str]:
        if not (self._made and self.path.exists()):
            self._make()
            self._made = True
        return super().argv(*args)

    def _make(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.path.exists():
                # It gets its name only when it is whole, so a crash leaves no half of a store.
                draft = Bare(self.path.with_suffix(".new"))
                remove_tree(draft.path)
                draft.path.mkdir()
                draft.run("init", "--quiet", "--bare", "--template=")
                recorded = stores.recorded(self.home, self.name)
                moving_in.fill(draft, self.checkout, self.project.branch or "", recorded)
                draft.path.rename(self.path)
            moving_in.remove_originals(self.path, self.checkout)

    def take(self, wanted: Collection[str]) -> None:
        """Copy these objects from the checkout. Only a ref keeps them for more than a day."""
        if wanted:
            held = self.refs("refs/heads", SHARED, f"{MIRROR}heads")
            self.copy_in(self.checkout, wanted, held.values())

    def give(self, commit: str, had: Iterable[str]) -> None:
        """Copy a commit to the checkout, which has the commits `had` already."""
        try:
            with tempfile.TemporaryFile(buffering=0, dir=self.path) as pack:
                write_pack(self, [commit], had, pack)
                pack.seek(0)
                store_pack(self.checkout, pack, strict=False)
        except OSError as error:
            raise GitError(f"Cannot write in {self.path}: {error.strerror}.") from None

    def mirror(self, *patterns: str) -> Mapping[str, str]:
        """The checkout's refs that match, once the store holds what they name."""
        theirs = self.checkout.refs(*patterns)
        wanted = {ref.replace("refs/", MIRROR, 1): oid for ref, oid in theirs.items()}
        with (self.path / "mirror.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # checks run side by side
            ours = self.refs(MIRROR)
            new = {ref: oid for ref, oid in wanted.items() if ours.get(ref) != oid}
            self.take(set(new.values()))
            self.set_refs(dict.fromkeys(ours.keys() - wanted.keys()))
            self.set_refs(new)
        return theirs


def store_of(config: Config, project: Project) -> Store:
    """The repository that holds the project's trunk and the work of its attempts."""
    return _store(config.home, project.name, project.path, project.branch)


@functools.cache
def _store(home: Path, name: str, path: Path, branch: str | None) -> Store:
    home = home.resolve()
    return Store(home, stores.store_name(home, name, path.resolve()), Project(name, path, branch))
