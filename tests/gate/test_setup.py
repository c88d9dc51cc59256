"""`setup` and `copy`: the same for agents and checks, run only when needed, and never landed."""

from shutil import which

import pytest

from tests.gate.projects import make_venv
from tests.support.repos import commit, git, write

# Each run leaves another number, so a repeat shows.
SETUP = "mkdir -p deps && cp deps.txt deps/installed && echo $RANDOM$RANDOM >deps/run"


@pytest.mark.anyio
async def test_setup_runs_again_only_when_a_file_that_it_read_has_changed(any_yard):
    yard = any_yard
    yard.configure(setup=SETUP)

    async def installed(files):
        check = await yard.check("cat deps/*; echo x >deps/run", commit(yard.repo, files))
        return check.output.split()

    first = await installed({"deps.txt": "one\n"})
    assert first[0] == "one"
    assert await installed({"README.md": "Other.\n", "new.py": ""}) == first
    await yard.restart()
    assert await installed({}) == first
    assert (await installed({"deps.txt": "two\n"}))[0] == "two"
    assert await installed({"deps.txt": "one\n"}) == first


@pytest.mark.anyio
async def test_what_setup_builds_from_the_source_is_built_from_the_work(yard):
    commit(yard.repo, {"src/price": "5\n"})
    yard.configure(setup="cat src/* >built")
    for work, state in (({"a": ""}, "verified"), ({"src/tax": "1\n"}, "open")):
        assert (await yard.judged(work, '[ "$(cat built)" = 5 ]')).state == state


@pytest.mark.anyio
async def test_what_setup_downloads_into_home_is_kept_for_checks_and_from_the_user(any_yard, home):
    yard = any_yard
    yard.configure(setup="mkdir -p ~/.cache && echo browser >~/.cache/download")
    assert (await yard.check("grep browser ~/.cache/download && rm -r ~/.cache")).result == "pass"
    if yard.session.config.sandbox == "on":
        assert (await yard.check("grep browser ~/.cache/download")).result == "pass"
        assert not (home / ".cache").exists()


@pytest.mark.anyio
async def test_setup_cannot_change_the_files_that_are_checked(yard):
    yard.configure(setup="echo 5 >prices.txt")
    assert (await yard.check("git diff --exit-code")).result == "pass"


@pytest.mark.anyio
async def test_work_that_breaks_the_setup_goes_back_and_a_base_that_does_waits(yard):
    commit(yard.repo, {"deps.txt": "one\n"})
    yard.configure(setup=SETUP)
    task = await yard.judged({"deps.txt": None, "a": ""}, "test -e a")
    assert (task.state, task.charges) == ("open", 0) and "The setup failed" in task.failure
    commit(yard.repo, {"deps.txt": None})
    task = await yard.judged({"a": ""}, "test -e a")
    assert (task.state, task.charges) == ("claimed", 0)


def test_agents_and_checks_get_the_same_provisions_and_none_of_them_lands(fleet):
    commit(fleet.repo, {"deps.txt": "one\n"})
    write(fleet.repo, {".env.test": "KEY=1\n", "certs/dev.pem": "pem\n"})
    setup = f"{SETUP} && ln -s /usr/lib linked"
    fleet.project(setup=setup, copy=[".env.test", "certs"], env={"A": "1"}, pass_env=["B"])
    fleet.env["B"] = "2"
    fleet.obedient()
    look = "{ cat deps/installed .env.test certs/dev.pem; echo $A $B; }"
    first = fleet.new(f"do: {look} >seen; cp deps/run one; git add -A", f"{look} | diff - seen")
    fleet.new("do: cp deps/run two", "cmp one two", "--after", first)
    fleet.run()
    assert (fleet.repo / "seen").read_text() == "one\nKEY=1\npem\n1 2\n"
    assert git(fleet.repo, "ls-files").split() == ["README.md", "deps.txt", "one", "seen", "two"]


def test_an_agent_gets_to_mend_the_setup_that_its_earlier_work_broke(fleet):
    commit(fleet.repo, {"deps.txt": "one\n"})
    fleet.project(setup=SETUP)
    script = "if [ ! -e moved ]; then mv deps.txt moved; else cat >brief; cp moved deps.txt; fi"
    fleet.agent("doer", script)
    task = fleet.new("Move the list", "test -e moved -a -e deps/installed")
    fleet.run()
    shown = fleet.show(task)
    assert (shown["state"], shown["attempts"], len(shown["history"])) == ("done", 0, 2)
    assert "cannot stat 'deps.txt'" in (fleet.repo / "brief").read_text()
    assert git(fleet.repo, "ls-files").split() == ["README.md", "brief", "deps.txt", "moved"]


def test_a_setup_that_is_broken_on_the_base_pauses_the_project_and_charges_nobody(fleet):
    fleet.configure(give_up_after="1ms")
    fleet.project(setup=SETUP)
    fleet.obedient()
    task = fleet.new("do: touch a", "test -e a")
    assert "cannot stat 'deps.txt'" in fleet.run(code=3).stdout
    assert (fleet.state(task), fleet.show(task)["attempts"]) == ("open", 0)
    commit(fleet.repo, {"deps.txt": "one\n"})
    fleet.run()
    assert fleet.show(task)["landed"]


@pytest.fixture(params=["overlays", "copies"])
def venv(request, fleet):
    """The site-packages of an editable `.venv`, for a bubblewrap with or without overlays."""
    if request.param == "copies":
        old = f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {which("bwrap")} "$@"'
        write(fleet.root, {"bin/bwrap": old})
        fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"
    commit(fleet.repo, {".gitignore": ".venv\n", "src/shop.py": "PRICE = 4\n"})
    fleet.obedient()
    return make_venv(fleet.repo)


def test_a_local_agent_borrows_the_checkouts_environment_and_runs_its_own_code_in_it(fleet, venv):
    show = "python -c 'import shop; print(shop.PRICE)'"
    goal = f"do: echo PRICE = 55 >src/shop.py; touch {venv}/evil.pth && {show} >seen"
    fleet.new(goal, f"{show} | grep 55")
    fleet.run()
    assert (fleet.repo / "seen").read_text() == "55\n"
    assert not (venv / "evil.pth").exists()
    assert git(fleet.repo, "ls-files").split() == [".gitignore", "README.md", "seen", "src/shop.py"]


def test_a_local_agent_gets_what_setup_installs_even_if_the_checkout_has_its_own(fleet, venv):
    fleet.project(setup="mkdir -p .venv && echo new >.venv/installed")
    fleet.new("do: cp .venv/installed seen", "cmp seen .venv/installed")
    fleet.run()
    assert (fleet.repo / "seen").read_text() == "new\n"
