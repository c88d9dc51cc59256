"""Looking over a candidate's files, before anything is run."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from radar_fleet.gate import marks
from radar_fleet.gate.acceptance import layouts
from radar_fleet.gate.tampering.pristine import Work
from radar_fleet.gate.tampering.weakening import may_weaken
from radar_fleet.repo.objects import LINK, SUBMODULE, Change

_MARKER = "(<{7}|>{7}|[|]{7})( |\r?$)"
_OUR_MARKER = re.compile(rb"^\+(<{7}|>{7}) [0-9a-f]{40}", re.M)
_SET_ASIDE = re.compile(r"~[0-9a-f]{40}$")  # where git puts a file that clashes with a folder
_ELSEWHERE = re.compile(rb"^[^#\n]*\sfilter=(lfs|git-crypt|annex)", re.M)
_RUST_TEST = re.compile(
    r"^( *)((?:#\[.*\]\s*)*?#\[(?:\w+::)?test\b.*\]\s*(?:#\[.*\]\s*)*"
    r"(?:async )?fn (\w+)(?:.*\}$|(?s:.*?)^\1\}))",
    re.M,
)
_RUST_TEST_MODULE = re.compile(r"^ *#\[cfg\(test\)\]\s*(?:pub )?mod (\w+)", re.M)
_NAMED = 5


class Screened(NamedTuple):
    holds: dict[str, str]  # paths that only the user may let through, each with why
    debris: list[str]  # paths with the remains of a conflict
    marks: list[str]


def screen(work: Work, is_free: Callable[[str], bool], max_file_mb: int) -> Screened:
    holds: dict[str, str] = {}
    suspect = False
    for path, _, new in work.changes:
        if new is None:
            continue
        if new.mode == SUBMODULE:
            holds[path] = "is a repository of its own, whose files would be missing"
        elif (size := work.store.size(new.oid)) > max_file_mb << 20:
            holds[path] = f"is {size / 2**20:,.1f} MB, over max_file_mb ({max_file_mb})"
        else:
            data = work.store.read(new.oid)
            suspect = suspect or bool(re.search(f"^{_MARKER}".encode(), data, re.M))
            if new.mode == LINK and _leads_out(work, path):
                holds[path] = "is a symbolic link that leads out of the repository"
            elif path.endswith(".gitattributes") and _ELSEWHERE.search(data):
                holds[path] = "turns on a filter that keeps files outside git"
    debris = list(_with_new_markers(work, is_free)) if suspect else []
    debris += [path for path, old, _ in work.changes if not old and _SET_ASIDE.search(path)]
    held = {path: why for path, why in holds.items() if not is_free(path)}
    return Screened(held, debris, list(_marks(work, is_free)))


def _with_new_markers(work: Work, is_free: Callable[[str], bool]) -> Iterator[str]:
    """A file that may change can hold conflict markers as test data, but none of our own merges."""
    diff = ("--literal-pathspecs", "diff-tree", "-r", "--text", "-M", work.base, work.commit)
    fields = iter(work.git.paths(*diff, "-z", "--name-status", f"-G^{_MARKER}"))
    for status in fields:
        paths = [next(fields) for _ in range(2 if status[0] == "R" else 1)]
        patch = work.git.run(*diff, "-U0", "--", *paths).stdout
        is_added = re.search(rf"^\+{_MARKER}".encode(), patch, re.M)
        if is_added and (_OUR_MARKER.search(patch) or not is_free(paths[-1])):
            yield paths[-1]


def _leads_out(work: Work, link: str) -> bool:
    """Resolved a part at a time, as another link on the way changes where `..` goes."""
    at: list[str] = []
    ahead = link.split("/")
    for _ in range(1000):
        if not ahead:
            return False
        part = ahead.pop(0)
        if part == ".git" or (part == ".." and not at):
            return True
        at = at[:-1] if part == ".." else at if part in (".", "") else [*at, part]
        entry = work.store.find(work.commit, "/".join(at))
        if entry and entry.mode == LINK:
            if posixpath.isabs(target := work.store.text(entry)):
                return True
            at, ahead = at[:-1], [*target.split("/"), *ahead]
    return True


def _marks(work: Work, is_free: Callable[[str], bool]) -> Iterator[str]:
    if work.names_new_tests:
        yield marks.OWN_TEST
    rust = [change for change in work.changes if change.path.endswith(".rs")]
    before, after = (_inline_tests(work, rust, side) for side in ("old", "new"))
    gone = [c.path for c in work.changes if not c.new and layouts.is_case(c.path)]
    edits = (c for c in work.changes if c.old and c.new and layouts.is_test(c.path))
    changed = [c.path for c in edits if not is_free(c.path) and may_weaken(work.git, c)]
    for mark, names in {
        marks.INLINE_REMOVED: [name for name in before if name not in after],
        marks.INLINE_CHANGED: [name for name, old in before.items() if after.get(name, old) != old],
        marks.TESTS_CHANGED: changed,
        marks.TESTS_DELETED: gone,
    }.items():
        if names:
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            yield f"{mark}: {', '.join(names[:_NAMED])}{more}"


def _inline_tests(work: Work, changes: list[Change], side: str) -> dict[str, str]:
    texts = [work.store.text(getattr(c, side)) for c in changes if not layouts.is_test(c.path)]
    found = (test for text in texts for test in _RUST_TEST.finditer(text))
    modules = {f"mod {name}": "" for text in texts for name in _RUST_TEST_MODULE.findall(text)}
    return modules | {test[3]: "".join(test[2].split()) for test in found}
