"""A reused tree is exactly its commit, whatever it held and whatever a check did to it."""

import random

from radar_fleet.gate.checks.check_trees import CheckTree
from radar_fleet.repo import objects
from radar_fleet.system.git import Git
from tests.support.random_trees import changed, fast_import
from tests.support.repos import make_repo, write


def test_a_tree_follows_any_series_of_commits(tmp_path):
    git, chance = Git(make_repo(tmp_path / "shop")), random.Random(3)
    versions = [{"kept": "as it is\n"}]
    for _ in range(30):
        versions.append(changed(changed(chance.choice(versions), chance), chance))
    stream = "".join(fast_import(f"v{n}", files) for n, files in enumerate(versions))
    git.run("fast-import", "--quiet", stdin=stream.encode())
    store = git.path / ".git/objects"
    tree = CheckTree(tmp_path / "slot", git, store)

    for n in chance.choices(range(len(versions)), k=80):
        tree.move(git.resolve(f"v{n}"), store, "")

        paths = [path.relative_to(tree.path) for path in tree.path.rglob("*") if path.is_file()]
        held = {
            str(path): (tree.path / path).read_text() for path in paths if path.parts[0] != ".git"
        }
        assert held == versions[n]
        if chance.random() < 0.3:
            write(tree.path, dict.fromkeys([*list(held)[:1], "litter/left"], "from a check\n"))
    objects.close_all()
