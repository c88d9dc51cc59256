"""Git objects across the link: thin packs out to a host's cache, checked snapshots back."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import anyio
from anyio.to_thread import run_sync

from radar_fleet.errors import GitError
from radar_fleet.hosts.channel import CallFailed, Channel
from radar_fleet.model import attempt_ref
from radar_fleet.protocol import Launch
from radar_fleet.repo.bare import start_ref
from radar_fleet.repo.store import Store
from radar_fleet.system.files import is_disk_full
from radar_fleet.system.git import Git
from radar_fleet.worker.frames import CHUNK
from radar_fleet.worker.packs import PACK_LIMIT, TRANSFER_TIMEOUT, store_pack, write_pack

_ASSUMED = 8  # commits that a new pack may build on
_REFUSED = re.compile(r"fsck|early EOF|inflate|did not match|corrupted|bad (pack|object)|signature")


class BadSnapshot(GitError):
    """git's checks refuse the snapshot, or it is too large. Fetching it again would not help."""


class Sender:
    """Launches attempts of one project, knowing which commits the host has."""

    def __init__(self, channel: Channel, project: str) -> None:
        self._channel = channel
        self._project = project
        self._turn = anyio.Lock(fast_acquire=True)
        self._there: list[str] | None = None
        self._shallow: list[str] = []

    async def launch(self, launch: Launch, git: Git) -> bool:
        """False if the host turned out to lack something; a second try then starts afresh."""
        wanted = list(dict.fromkeys((launch["base"], launch["start"])))
        if isinstance(git, Store):  # the doctor sends from the user's repository, and keeps nothing
            await run_sync(git.set_refs, {start_ref(launch["attempt"]): launch["start"]})
        async with self._turn:
            if (there := self._there) is None:
                listed = await self._channel.call("commits", project=self._project)
                there, self._shallow = await run_sync(_survey, git, listed)
            assumed, pack, trouble = wanted, b"", None
            if not set(wanted) <= set(there):
                assumed = there[-_ASSUMED:]
                try:
                    pack = await self._pack(git, wanted, assumed)
                except CallFailed as error:
                    trouble = error.cause
                except GitError:
                    self._there = None  # the laptop may have pruned one of them
                    raise
            self._there = [*(each for each in there[-256:] if each not in wanted), *wanted]
            # Not waiting here lets later launches follow this one in the same round trip.
            args = {"assumed": assumed, "shallow": self._shallow, "trouble": trouble}
            reply = self._channel.send("launch", pack, launch=launch, **args)
        result, _ = await self._channel.wait(reply)
        if result is not True:
            self._there = None
            if result:
                self._channel.deliver([result])
        return bool(result)

    async def _pack(self, git: Git, wanted: list[str], assumed: list[str]) -> bytes:
        """A small pack is returned, to go with its launch. A large one is sent ahead."""
        channel, project = self._channel, self._project
        with _spool() as file:
            await run_sync(write_pack, git, wanted, assumed, file)
            size = file.tell()
            file.seek(0)
            if size <= CHUNK:
                return file.read()
            for offset in range(0, size, CHUNK):
                piece = file.read(CHUNK)
                await channel.wait(channel.send("upload", piece, project=project, offset=offset))
        args = {"commits": wanted, "assumed": assumed, "shallow": self._shallow}
        await channel.call("store", TRANSFER_TIMEOUT, project=project, **args)
        return b""


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile(buffering=0) as file:
            yield file
    except OSError as error:
        raise GitError(f"Cannot hold a pack in the temporary folder: {error}.") from None


def _survey(git: Git, listed: list[str]) -> tuple[list[str], list[str]]:
    """Which of a host's commits the laptop has too, and where the laptop's history is cut off."""
    query = "".join(f"{commit}\n" for commit in listed).encode()
    found = git.text("cat-file", "--batch-check", stdin=query).splitlines() if listed else []
    shallow = Path(git.path, git.text("rev-parse", "--git-path", "shallow"))
    edges = shallow.read_text().split() if shallow.exists() else []
    return [line.split()[0] for line in found if line.split()[1] == "commit"], edges


async def fetch(channel: Channel, attempt: str, commit: str, git: Git) -> None:
    """Any GitError other than BadSnapshot is the laptop's own trouble, and may pass."""
    pack = channel.packs.pop(attempt, None) or await channel.read(attempt, "pack", 0)
    if len(pack) == CHUNK:
        await _fetch_large(channel, attempt, pack, git)
    elif pack:  # none: the attempt changed nothing, so the laptop has its commit
        await run_sync(_store, git, pack)
    try:
        await run_sync(git.set_refs, {attempt_ref(attempt): f"{commit}^{{commit}}"})
    except GitError:
        if not await run_sync(git.whole, [commit], []):
            raise BadSnapshot(f"The snapshot does not hold its commit, {commit}.") from None
        raise


async def _fetch_large(channel: Channel, attempt: str, piece: bytes, git: Git) -> None:
    with _spool() as file:
        while piece:
            file.write(piece)
            if file.tell() > PACK_LIMIT:
                raise BadSnapshot(f"The snapshot of {attempt} is over {PACK_LIMIT >> 30} GB.")
            piece = await channel.read(attempt, "pack", file.tell())
        file.seek(0)
        await run_sync(_store, git, file)


def _store(git: Git, pack: bytes | IO[bytes]) -> None:
    """git exits alike for a bad pack and for a bad disk, so only its words can blame the pack."""
    try:
        store_pack(git, pack, strict=True)
    except GitError as error:
        if _REFUSED.search(error.cause) and not is_disk_full(error):
            raise BadSnapshot(error.cause) from None
        raise
