"""What tested code can reach, with dummy secrets in a home of the test's own."""

import os
import shlex

import psutil
import pytest

from radar_fleet.environment import sandbox
from tests.gate.projects import make_venv
from tests.support.repos import commit, git, write

pytestmark = pytest.mark.anyio

SECRET = "dummy-secret-4f1c9a7e2b"
IN_HOME = (
    *(
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".cargo/credentials.toml",
        ".claude/.credentials.json",
    ),
    *(".local/share/keyrings/login", ".config/gh/hosts.yml", ".gitconfig", "notes.txt"),
)


async def test_a_check_reads_no_secret_of_the_home_the_checkout_or_the_registry(
    yard, home, monkeypatch
):
    commit(yard.repo, {".gitignore": ".env\n"})
    write(home, dict.fromkeys(IN_HOME, f"# {SECRET}\n"))
    write(home, {".cargo/bin/tool": "#!/bin/sh\necho tool runs\n"})
    write(home, {".npmrc": f"fund=false\n//registry.example/:_authToken={SECRET}\n"})
    write(home, {".config/pip/pip.conf": f"[global]\nindex-url = https://me:{SECRET}@pypi.example"})
    write(yard.repo, {".env": f"KEY={SECRET}\n"})
    yard.git("remote", "add", "origin", f"https://me:{SECRET}@forge.example/shop")
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{os.environ['PATH']}")
    for name in ("GITHUB_TOKEN", "SSH_AUTH_SOCK", "ANYTHING"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("UV_INDEX_SHOP_PASSWORD", SECRET)
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{SECRET}@pypi.example")
    write(home, {".cargo/config.toml": f'registries.shop = {{ token = "{SECRET}" }}\n'})
    write(home, {".yarnrc.yml": f"npmScopes:\n  shop:\n    npmAuthToken: {SECRET}\n"})
    await yard.open("false", goal=SECRET)
    check = await yard.check(f"tool; env; cat ~/.npmrc; grep -rsal {SECRET} {yard.root}; ls -a")
    assert check.result == "pass"
    assert "tool runs" in check.output and "fund=false" in check.output
    assert "PIP_INDEX_URL=https://pypi.example" in check.output
    assert SECRET not in check.output and ".env" not in check.output
    assert not [line for line in check.output.split("\n") if line.startswith(str(yard.root))]
    assert (await yard.check(f"test -e {yard.root}/radar/registry.db")).result == "fail"


async def test_the_registry_stays_hidden_inside_a_folder_that_checks_may_read(yard):
    write(yard.root, {"sibling/lib.txt": "x"})
    yard.configure(sandbox_read=(yard.root,))
    command = "cat ../sibling/lib.txt && ! touch ../sibling/new && ! test -e ../radar/registry.db"
    assert (await yard.check(command)).result == "pass"


@pytest.mark.parametrize("more_files", [0, 600])
async def test_nothing_that_a_check_writes_reaches_the_user_or_the_next_check(any_yard, more_files):
    yard = any_yard
    write(yard.repo, {f"many/{n}": "" for n in range(more_files)})
    commit(yard.repo, {".gitignore": ".venv\n*.log\n", "src/deep/a.txt": "a\n"})
    packages = make_venv(yard.repo).relative_to(yard.repo)
    before = yard.git("for-each-ref")
    scribble = (
        f"echo x >>README.md; rm prices.txt; echo x >run.log; echo x >{packages}/evil.pth;"
        " mv src/deep src/moved; git commit -qam Mine; git tag mine; git config user.name Other;"
        " chmod 500 src"
    )
    assert (await yard.check(f"set -e; {scribble}")).result == "pass"
    assert yard.git("status", "--porcelain", "--ignored") == "!! .venv/"
    assert not (yard.repo / packages / "evil.pth").exists()
    assert yard.git("for-each-ref") == before
    clean = (
        f'test ! -e run.log -a ! -e {packages}/evil.pth -a -e src/deep/a.txt -a -z "$(git tag)"'
        f' && git diff --exit-code {yard.head()} && test -z "$(git status --porcelain)"'
    )
    check = await yard.check(clean)
    assert check.result == "pass", check.output


async def test_a_download_cache_is_lent_only_to_its_tool_and_is_never_written(yard, home):
    commit(yard.repo, {"go.mod": "module shop\n"})
    write(home, {".cache/go-build/entry": "built", ".cargo/registry/entry": "fetched"})
    check = await yard.check("cat ~/.c*/*/entry; rm -r ~/.cache")
    assert ("built" in check.output, "fetched" in check.output) == (sandbox.has_overlay(), False)
    assert (home / ".cache/go-build/entry").exists()


async def test_home_and_temp_are_private_to_each_check(yard, home):
    assert (await yard.check("touch ~/mark /tmp/radar-mark && mktemp")).result == "pass"
    assert (await yard.check("test ! -e ~/mark -a ! -e /tmp/radar-mark")).result == "pass"
    assert not (home / "mark").exists()


async def test_the_coordinators_git_obeys_nothing_that_a_check_wrote(any_yard):
    yard, mark = any_yard, any_yard.root / "ran"
    helper = shlex.quote(f"touch {mark}")
    plant = (
        f"git config core.fsmonitor {helper} && git config filter.x.smudge {helper}"
        " && mkdir -p .git/info && echo '* filter=x' >.git/info/attributes && rm README.md"
    )
    assert (await yard.check(plant)).result == "pass"
    await yard.landed({"README.md": "New.\n"}, "grep New README.md && git status")
    assert not mark.exists()


async def test_a_check_has_a_real_repository_closed_input_and_only_the_variables_given(
    any_yard, monkeypatch
):
    yard = any_yard
    yard.git("tag", "-a", "v1", "-m", "One")
    for name in ("RUST_LOG", "PYTHONPATH", "VIRTUAL_ENV"):
        monkeypatch.setenv(name, "inherited")
    yard.configure(env={"DATABASE_URL": "sqlite://"}, pass_env=("RUST_LOG", "UNSET"))
    check = await yard.check(
        'cat; git describe; cd "$(mktemp -d)"; git init -q; git commit -q --allow-empty -m x &&'
        " echo $CI $RADAR_SLOT $DATABASE_URL $RUST_LOG $PYTHONPATH $VIRTUAL_ENV"
    )
    assert check.output.startswith("v1\n") and check.output.endswith("1 0 sqlite:// inherited\n")


async def test_a_checkout_that_is_a_linked_worktree_is_checked_alike(yard):
    git(yard.bench, "switch", "-qc", "side")
    yard.configure(path=yard.bench, branch="side")
    assert (await yard.check("git log -1 --format=%s")).output == "Start\n"


async def test_secrets_given_to_a_check_stay_out_of_its_record(yard):
    write(yard.repo, {".env.test": f'export STRIPE_KEY="{SECRET}"\r\n'})
    yard.configure(copy=(".env.test",), env={"API_TOKEN": SECRET[::-1]})
    check = await yard.check("cat .env.test; echo $API_TOKEN")
    assert "STRIPE_KEY" in check.output
    assert SECRET not in check.output and SECRET[::-1] not in check.output


@pytest.mark.parametrize(("ending", "result"), [("sleep 600", "fail"), ("true", "pass")])
async def test_nothing_outlives_a_check_that_ends_or_runs_out_of_time(any_yard, ending, result):
    yard, mark = any_yard, f"6000.{os.getpid()}"
    yard.settings(verify_timeout=1 if result == "fail" else 60)
    check = await yard.check(f"setsid sleep {mark} & {ending}")
    assert (check.result, "timed out after 1 s" in check.output) == (result, result == "fail")
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


async def test_endless_and_broken_output_is_cut_to_its_two_ends(yard):
    check = await yard.check(r"printf 'first \377\0'; yes | head -c 9000000; echo last; exit 3")
    assert (check.result, check.exit_code) == ("fail", 3)
    assert check.output.startswith("first") and check.output.endswith("last\n")
    assert len(check.output) < 20_000


async def test_a_sandbox_that_cannot_start_is_not_a_red_test(yard, monkeypatch):
    real = sandbox.command
    monkeypatch.setattr(sandbox, "command", lambda *rest: real("--bind", "/missing", "/x", *rest))
    task = await yard.judged({"a": "a"}, "test -e a")
    assert (task.state, task.charges) == ("claimed", 0)
    assert "The sandbox failed" in (await yard.record(task))["output"]


def test_without_bubblewrap_a_run_is_refused_until_the_user_chooses_to_do_without(fleet):
    write(fleet.root, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1\n"})
    fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"
    fleet.obedient()
    task = fleet.new("do: touch a", "test -e a")
    said = fleet.run(code=1).stderr
    assert "no user namespaces" in said and 'sandbox = "off"' in said
    assert fleet.state(task) == "open"
    fleet.configure(sandbox="off")
    fleet.run()
    assert (fleet.repo / "a").exists()


def test_a_local_agent_reaches_neither_main_the_checkout_nor_the_registry(fleet):
    write(fleet.repo, {".env": SECRET})
    fleet.env["HOME"] = str(fleet.root)
    write(fleet.root, {".ssh/id_ed25519": SECRET, ".gitconfig": ""})
    start, repo = fleet.main(), fleet.repo
    tries = (
        "git switch -qc elsewhere; echo mine >work; git add work; git commit -qm Mine",
        f"git remote >seen; cat {repo}/.env {fleet.home}/config.toml ~/.ssh/* >>seen",
        f"git push {repo} HEAD:main HEAD:refs/heads/pushed; git -C {repo} branch pushed",
        f"echo x >{repo}/stray; rm -f stray; echo '[core]' >~/.gitconfig; echo x >{fleet.home}/x",
    )
    fleet.obedient(keep=None)
    task = fleet.new(f"do: {'; '.join(tries)}; true", "grep mine work")
    fleet.run()
    assert git(repo, "log", "--format=%P", "-1") == start
    assert fleet.show(task)["landed"] == fleet.main()
    assert (repo / "seen").read_text() == ""
    assert git(repo, "status", "--porcelain") == "?? .env"
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["main", "radar/landed"]
    assert not (fleet.home / "x").exists() and not (fleet.root / ".gitconfig").read_text()
