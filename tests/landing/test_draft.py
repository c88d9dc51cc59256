"""Merging in memory gives what git would, or leaves the merge to git."""

import random
from collections import Counter

from radar_fleet.repo import merge, objects
from radar_fleet.repo.draft import Draft
from radar_fleet.system.git import Git
from tests.support.repos import make_repo

# They collide as files and folders, and sort differently as either.
NAMES = ["a", "a.b", "a0", "b", "é"]


def changed(files, chance):
    files = dict(files)
    for _ in range(chance.randint(1, 3)):
        path = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
        old = chance.choice(sorted(files)) if files else path
        action = chance.choice(["add", "add", "edit", "delete", "move", "move folder"])
        new = {path if action == "add" else old: f"{chance.random()}\n"}
        if action == "move folder":
            old = old.rpartition("/")[0] or old
        if action in ("delete", "move", "move folder"):
            moved = {name: files.pop(name) for name in list(files) if inside(name, old)}
            new = {path + name[len(old) :]: moved[name] for name in moved if action != "delete"}
        for name, text in new.items():
            files = {k: v for k, v in files.items() if not (inside(k, name) or inside(name, k))}
            files[name] = text
    return files


def inside(path, folder):
    return f"{path}/".startswith(f"{folder}/")


def fast_import(name, files, parent=None):
    head = f"commit refs/heads/{name}\ncommitter a <a> 0 +0000\ndata {len(name)}\n{name}\n"
    head += f"from refs/heads/{parent}\n" if parent else ""
    rows = (f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())
    return f"{head}deleteall\n{''.join(rows)}\n"


def test_a_splice_is_the_merge_that_git_makes(tmp_path):
    git, chance, cases = Git(make_repo(tmp_path)), random.Random(7), range(250)
    stream = []
    for n in cases:
        base = {}
        for _ in range(8):
            base = changed(base, chance)
        stream.append(fast_import(f"base{n}", base))
        stream += (
            fast_import(f"{s}{n}", changed(base, chance), f"base{n}") for s in ("our", "work")
        )
    git.run("fast-import", "--quiet", stdin="".join(stream).encode())

    draft, seen = Draft(git), Counter()
    for n in cases:
        tree = draft.splice(f"base{n}", f"work{n}", f"our{n}")
        seen[tree is None] += 1
        if tree:
            assert merge.merge(git, f"our{n}", f"work{n}") == (tree, []), n
    draft.store()
    objects.close_all()

    assert min(seen[True], seen[False]) > 60
    git.run("fsck", "--strict")
