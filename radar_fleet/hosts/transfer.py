"""Git objects across the link: thin packs out to a host's cache, checked snapshots back."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import anyio
from anyio.to_thread import run_sync

from radar_fleet.errors import GitError
from radar_fleet.hosts.channel import CallFailed, Channel
from radar_fleet.model import attempt_ref
from radar_fleet.protocol import Launch
from radar_fleet.system.git import Git
from radar_fleet.worker.frames import CHUNK
from radar_fleet.worker.packs import (
    FEW,
    HEADER,
    PACK_LIMIT,
    TRANSFER_TIMEOUT,
    object_count,
    store_pack,
    write_pack,
)

_ASSUMED = 8  # commits that a new pack may build on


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
        await channel.wait(channel.send("store", project=project, **args), TRANSFER_TIMEOUT)
        return b""


def _spool() -> IO[bytes]:
    try:
        return tempfile.TemporaryFile(buffering=0)
    except OSError as error:
        raise _no_room(error) from None


def _no_room(error: OSError) -> GitError:
    return GitError(f"Cannot hold a pack in the temporary folder: {error}.", "Free some disk.")


def _survey(git: Git, listed: list[str]) -> tuple[list[str], list[str]]:
    """Which of a host's commits the laptop has too, and where the laptop's history is cut off."""
    query = "".join(f"{commit}\n" for commit in listed).encode()
    found = git.text("cat-file", "--batch-check", stdin=query).splitlines() if listed else []
    shallow = Path(git.path, git.text("rev-parse", "--git-path", "shallow"))
    edges = shallow.read_text().split() if shallow.exists() else []
    return [line.split()[0] for line in found if line.split()[1] == "commit"], edges


async def fetch(channel: Channel, commits: Mapping[str, str], git: Git) -> None:
    small = []
    for attempt in commits:
        pack = channel.packs.pop(attempt, None) or await _piece(channel, attempt, 0)
        if len(pack) == CHUNK:
            await _fetch_large(channel, attempt, pack, git)
        elif pack:  # none: the attempt changed nothing, so the laptop has its commit
            small.append(pack)
    if commits:
        await run_sync(_store, git, small, commits)


async def _piece(channel: Channel, attempt: str, offset: int) -> bytes:
    return (await channel.wait(channel.send("read", attempt=attempt, name="pack", offset=offset)))[
        1
    ]


async def _fetch_large(channel: Channel, attempt: str, piece: bytes, git: Git) -> None:
    with _spool() as file:
        while piece and file.tell() <= PACK_LIMIT:
            try:
                file.write(piece)
            except OSError as error:
                raise _no_room(error) from None
            piece = await _piece(channel, attempt, file.tell())
        file.seek(0)
        await run_sync(lambda: store_pack(git, file, strict=True))


def _store(git: Git, packs: list[bytes], commits: Mapping[str, str]) -> None:
    """Two processes, however many snapshots there are."""
    if packs:
        algorithm = "sha256" if len(next(iter(commits.values()))) == 64 else "sha1"
        for pack in _joined(packs, algorithm):
            store_pack(git, pack, strict=True)
    updates = (
        f"update {attempt_ref(name)}\0{commit}^{{commit}}\0\0" for name, commit in commits.items()
    )
    git.run("update-ref", "-z", "--stdin", stdin="".join(updates).encode())


def _joined(packs: list[bytes], algorithm: str) -> list[bytes]:
    """One pack with the entries of all, if it will be stored loose: only then may some repeat."""
    count = sum(map(object_count, packs))
    if len(packs) == 1 or count > FEW:
        return packs
    trailer = hashlib.new(algorithm).digest_size
    entries = b"".join(pack[HEADER:-trailer] for pack in packs)
    body = packs[0][:8] + count.to_bytes(4, "big") + entries
    return [body + hashlib.new(algorithm, body).digest()]
