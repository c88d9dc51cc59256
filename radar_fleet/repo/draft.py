"""Trees and commits made in memory, so that a whole train costs one git process."""

import hashlib
import os
import zlib

from radar_fleet.repo.objects import FOLDER, Entry, objects
from radar_fleet.system.git import Git
from radar_fleet.worker.packs import store_pack

_PACK_TYPES = {"commit": 1, "tree": 2}


class Draft:
    """git knows none of what is made here until `store`."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._store = objects(git)
        self._trees: dict[str, dict[str, Entry]] = {}
        self._unstored: dict[str, bytes] = {}

    def splice(self, base: str | None, work: str, onto: str) -> str | None:
        """The tree `onto` with the changes from `base` to `work`, as git would merge them.

        None if both sides changed one entry, which takes git's own merge: of lines or of renames.
        """
        before, after = self._entries(base), self._entries(work)
        merged = dict(self._entries(onto))
        for name in {name for name, _ in before.items() ^ after.items()}:
            old, new, ours = before.get(name), after.get(name), merged.pop(name, None)
            if ours != old:
                modes = {side.mode for side in (old, new, ours) if side}
                if not (new and ours) or modes != {FOLDER}:
                    return None
                if (folder := self.splice(old and old.oid, new.oid, ours.oid)) is None:
                    return None
                new = Entry(FOLDER, folder)
            if new:
                merged[name] = new
        return self._add_tree(merged) if merged else None

    def add(self, kind: str, body: bytes) -> str:
        oid = hashlib.sha1(b"%s %d\0%s" % (kind.encode(), len(body), body)).hexdigest()
        # A pack entry opens with its type and size: four bits of that, then seven to a byte.
        head, size = bytearray([_PACK_TYPES[kind] << 4 | len(body) & 15]), len(body) >> 4
        while size:
            head[-1] |= 128
            head.append(size & 127)
            size >>= 7
        self._unstored[oid] = bytes(head) + zlib.compress(body, 1)
        return oid

    def store(self) -> None:
        if self._unstored:
            count = len(self._unstored).to_bytes(4, "big")
            pack = b"".join((b"PACK\0\0\0\2", count, *self._unstored.values()))
            store_pack(self._git, pack + hashlib.sha1(pack).digest(), strict=False)
            self._unstored.clear()

    def _entries(self, tree: str | None) -> dict[str, Entry]:
        return (self._trees.get(tree) or self._store.entries(tree)) if tree else {}

    def _add_tree(self, entries: dict[str, Entry]) -> str:
        # git sorts a folder as if its name ended in a slash.
        rows = sorted(
            (os.fsencode(name) + b"/" * (entry.mode == FOLDER), entry)
            for name, entry in entries.items()
        )
        body = b"".join(
            b"%s %s\0%s" % (mode.encode(), name.rstrip(b"/"), bytes.fromhex(oid))
            for name, (mode, oid) in rows
        )
        self._trees[made := self.add("tree", body)] = entries
        return made
