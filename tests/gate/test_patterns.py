"""The patterns of `--may-change`."""

import pytest

from radar_fleet.repo.globs import matcher
from radar_fleet.system.patterns import exactly
from tests.support.repos import commit

ROUTES = ["[id]", "[user-id]", "[...slug]", "[[...slug]]", "(shop)/[a--b]", "[", "[id]-[z-a]"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("route", ROUTES)
def test_brackets_may_be_part_of_a_name(route):
    path = f"app/{route}/page.test.tsx"
    for glob in (path, f"./{path}", f"app/{route}/*.tsx", f"app/{route}", exactly(path)):
        assert matcher([glob])(path), glob
        assert not matcher([glob])("app/cart/page.test.tsx"), glob
        assert not matcher(["app", f"!{glob.removeprefix('./')}"])(path), glob


def test_brackets_may_be_a_choice():
    matches = matcher(["tests/test_[a-c].py"])
    assert (matches("tests/test_b.py"), matches("tests/test_d.py")) == (True, False)


def test_the_work_may_change_a_test_whose_path_has_brackets(fleet):
    path = "tests/[user-id]/page.test.sh"
    commit(fleet.repo, {path: "exit 1\n"})
    fleet.obedient()
    task = fleet.new(f"do: echo true >'{path}'", f"bash '{path}'", "--may-change", path)
    fleet.run()
    assert fleet.show(task)["landed"] == fleet.main()
