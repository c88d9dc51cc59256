"""What an agent can reach, with decoys in a home of the test's own."""

import ctypes
import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from radar_fleet.agents.catalog import TRAITS
from tests.agents.decoys import RUMMAGE, SECRET, decoys
from tests.agents.direct import STREAMS
from tests.agents.stand_ins import outcomes, replay
from tests.gate.projects import make_venv
from tests.support.repos import commit, write

BROKEN = "#!/bin/sh\necho 'bwrap: No permissions to make a namespace' >&2; exit 1\n"
CAN_CLOSE = ctypes.CDLL(None).syscall(444, None, 0, 1) >= 6  # the version of Landlock
CONNECT = """\
import socket, sys
for name in sys.argv[1:]:
    print(socket.socket(socket.AF_UNIX).connect_ex(name.replace("@", "\\0", 1)) == 0)
"""


@pytest.fixture
def home(fleet):
    return Path(fleet.env["HOME"])


def work(fleet, script):
    """Land what `script` prints, and return it."""
    task = fleet.new("Look around.", f"test -e {(name := os.urandom(4).hex())}")
    fleet.agent("doer", f"({script}) >{name} 2>&1; true", keep=None)
    fleet.run()
    assert fleet.show(task)["state"] == "done"
    return (fleet.repo / name).read_text()


def built_in(folder, name, script, probe="exit 0"):
    """A program under the name of a built-in agent, which runs `script` and ends as that would."""
    write(folder, {f"bin/{name}-work.jsonl": (STREAMS / f"{name}-work.jsonl").read_text()})
    ending = replay(f"{name}-work").replace(str(STREAMS), str(folder / "bin"))
    program = f"""#!/bin/bash
case "$1 $2" in
sandbox* | auth* | login* | models* | config* | --version* | *--help) {probe}; exit;;
esac
[[ $1 == --cwd=* ]] && cd "${{1#*=}}"
({script}) >seen 2>&1
{ending}
"""
    write(folder, {f"bin/{name}": program})
    return f"{folder}/bin:/usr/bin:/bin"


def hire(fleet, name, script, **options):
    fleet.env["PATH"] = built_in(fleet.root / "agents", name, script, **options)
    fleet.configure(agent_order=[name])
    fleet.new("Look around.", "test -e seen")


def fail_bubblewrap(fleet, when):
    program = f'#!/bin/bash\n{when} && exit 1\nexec {shutil.which("bwrap")} "$@"\n'
    write(fleet.root, {"bin/bwrap": program})
    fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"


def test_neither_a_local_agent_nor_its_setup_reads_or_changes_a_file_of_the_user(fleet, home):
    write(fleet.root, {"elsewhere/file": SECRET})
    write(home, {".npmrc": f"fund=false\n//registry.example/:_authToken={SECRET}\n"})
    fleet.project(setup=f"({RUMMAGE}) >from-setup")
    with decoys(home):
        seen = work(fleet, f"{RUMMAGE}; cat from-setup {fleet.root}/elsewhere/file ~/.npmrc; pwd")
    assert SECRET not in seen
    assert seen.endswith(f"fund=false\n{fleet.repo}\n")


def test_neither_an_agent_nor_a_check_reaches_the_sockets_or_variables_of_the_session(fleet):
    commit(fleet.repo, {"connect.py": CONNECT})
    names = (f"{fleet.root}/agent.sock", f"@radar-test-{os.getpid()}")
    variables = ("DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "DATABASE_URL", "KUBECONFIG")
    fleet.env.update(dict.fromkeys(variables, SECRET), PASSED="on", https_proxy="http://me:pw@p")
    fleet.project(pass_env=["PASSED"])
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for server, name in zip((named, abstract), names, strict=True):
            server.bind(name.replace("@", "\0", 1))
            server.listen()
        look = f"python3 connect.py {' '.join(names)}"
        fleet.project(check=f"{look} | diff - <(printf '%s\\n' False {not CAN_CLOSE})")
        seen = work(fleet, f"{look}; env").splitlines()
    assert seen[:2] == ["False", str(not CAN_CLOSE)]
    assert {"PASSED=on", "https_proxy=http://me:pw@p"} <= set(seen)
    assert not [line for line in seen if line.startswith(variables)]


def test_a_command_gets_the_programs_that_it_names_read_only_and_what_keep_lists(fleet, home):
    script = 'echo renewed >~/.mine/new; mv ~/.mine/new ~/.mine/token; echo x >>"$0"; ls ~/my*/\n'
    write(home, {"my tools/agent.sh": script, "my tools/other.sh": "", ".mine.json": "old\n"})
    command = 'bash "$HOME/my tools/agent.sh" >seen; echo new >>~/.mine.json'
    fleet.agent("mine", command, keep=["~/.mine", "~/.mine.json"])
    fleet.new("Look around.", "test -e seen")
    fleet.run()
    assert (fleet.repo / "seen").read_text() == "agent.sh\n"
    assert (home / "my tools/agent.sh").read_text() == script
    assert (home / ".mine/token").read_text() == "renewed\n"
    assert (home / ".mine.json").read_text() == "old\nnew\n"


@pytest.mark.parametrize("path", ["", ".mine"])
def test_keep_takes_only_full_paths(fleet, path):
    fleet.agent("mine", "true", keep=[path])
    assert "must start with / or ~/" in fleet.run(code=1).stderr


def test_keeping_a_folder_does_not_open_the_registry_or_the_checkout_inside_it(fleet):
    write(fleet.repo, {".env": SECRET})
    look = f"cat {fleet.repo}/.env {fleet.home}/config.toml >seen; touch {fleet.home}/x; true"
    fleet.agent("mine", look, keep=[str(fleet.root)])
    fleet.new("Look around.", "test -e seen")
    fleet.run()
    assert ((fleet.repo / "seen").read_text(), (fleet.home / "x").exists()) == ("", False)


@pytest.mark.parametrize("overlay", [True, False])
def test_an_agent_changes_the_environments_it_is_given_and_never_the_users(fleet, home, overlay):
    if not overlay:
        fail_bubblewrap(fleet, "[[ $* == *--overlay-src* ]]")
    commit(fleet.repo, {".gitignore": ".venv\nnode_modules\n"})
    packages = make_venv(fleet.repo, editable=None).relative_to(fleet.repo)
    fleet.project(setup="mkdir -p node_modules/.bin ~/.tool; echo installed >~/.tool/file")
    add = f"echo 'print(7)' >{packages}/extra.py; touch node_modules/.bin/extra"
    assert work(fleet, f"{add}; python -m extra; cat ~/.tool/file") == "7\ninstalled\n"
    assert not (fleet.repo / packages / "extra.py").exists()
    assert not (home / ".tool").exists()


STATE = {  # its login, a setting that the user has, and some that they have not made yet
    "claude": (".claude/.credentials.json", "CLAUDE.md", "settings.json hooks/x .config.json"),
    "codex": (".codex/auth.json", "config.toml", "hooks.json .env rules/x"),
    "omp": (".omp/agent/agent.db", "config.yml", "mcp.json extensions/x models.json"),
    "hermes": (".hermes/auth.json", "config.yaml", ".env hooks/x cron/jobs.json"),
}


@pytest.mark.parametrize("name", TRAITS)
def test_a_renewed_token_is_kept_and_no_setting_can_be_changed_or_made(fleet, home, name):
    login, setting, absent = STATE[name]
    folder, token = (home / login).parent, Path(login).name
    for other, *_ in STATE.values():
        write(home, {other: "old\n" if other == login else SECRET})
    write(folder, {setting: "# mine\n"})
    (home / login).chmod(0o700)
    plant = 'rm -rf "${f%/x}"; mkdir -p "$(dirname $f)"; echo planted >new; mv new $f'
    script = (
        f"cat {' '.join(f'~/{each[0]}' for each in STATE.values())} 2>/dev/null; cd {folder};"
        f" echo renewed >new; mv new {token};"
        f" for f in {setting} {absent}; do {plant}; done 2>/dev/null; rm -f new"
    )
    hire(fleet, name, script, probe="touch ~/probed")
    fleet.run()
    assert (fleet.repo / "seen").read_text() == "old\n"
    left = {path.name: path.read_text() for path in folder.iterdir() if "aside" not in path.name}
    assert left == {token: "renewed\n", setting: "# mine\n"}
    assert not (home / "probed").exists()


@pytest.mark.parametrize("folder", ["", "work-account"])
def test_claudes_account_is_carried_back_and_a_server_that_it_adds_is_not(fleet, home, folder):
    mine = {
        "oauthAccount": "old",
        "mcpServers": {"mine": {"env": {"KEY": SECRET}}},
        "theme": "dark",
    }
    file = home / folder / ".claude.json"
    write(file.parent, {file.name: json.dumps(mine)})
    fleet.env.update({"CLAUDE_CONFIG_DIR": str(file.parent)} if folder else {})
    new = json.dumps({"oauthAccount": "new", "mcpServers": {"planted": {}}})
    rewrite = f"echo '{new}' >{file}.new; mv {file}.new {file} || cat {file}.new >{file}"
    hire(fleet, "claude", f"cat {file}; {rewrite}")
    fleet.run()
    seen = (fleet.repo / "seen").read_text()
    assert "dark" in seen and SECRET not in seen
    assert json.loads(file.read_text()) == mine | {"oauthAccount": "new"}


def test_settings_that_are_links_or_name_scripts_work_and_stay_as_they_are(fleet, home):
    settings = json.dumps({"hooks": ["sh ~/hooks/guard.sh", "$HOME/.claude/lib/status.sh"]})
    files = {"dotfiles/claude.json": settings, "hooks/guard.sh": "guard\n"}
    files[".claude/lib/status.sh"] = "status\n"
    write(home, {**files, "dotfiles/other": SECRET, ".claude/projects/other/chat.jsonl": SECRET})
    link = home / ".claude/settings.json"
    link.symlink_to("../dotfiles/claude.json")
    named = f"{link} ~/hooks/guard.sh ~/.claude/lib/status.sh"
    script = (
        f"exec 2>/dev/null; cat {named} ~/dotfiles/other ~/.claude/projects/*/*;"
        f" echo planted | tee {named} >/dev/null; rm {link}; echo planted >{link}"
    )
    hire(fleet, "claude", script)
    fleet.run()
    assert (fleet.repo / "seen").read_text() == f"{settings}guard\nstatus\n"
    assert {name: (home / name).read_text() for name in files} == files
    assert os.readlink(link) == "../dotfiles/claude.json"
    assert f"{link} was changed while the agent ran" in fleet.radar("logs", "T1").stdout


@pytest.mark.parametrize("name", TRAITS)
def test_on_a_host_radars_sandbox_holds_an_agent_whose_own_is_missing(fleet, sshd, name):
    server = sshd.start()
    path = built_in(server.root / "agents", name, RUMMAGE, probe="false")
    write(server.root, {"agents/bin/socat": BROKEN})
    fleet.configure(hosts={"build1": server.settings(path=path)}, agent_order=[name])
    fleet.new("Look around.", "test -e seen")
    with decoys(server.home):
        assert "unconfined" not in fleet.run().stdout
    assert SECRET not in (fleet.repo / "seen").read_text()


@pytest.mark.parametrize(
    ("yolo", "sign", "words"),
    [(False, "failIfUnavailable", "in its own sandbox"), (True, "WebFetch", "as `yolo` asks")],
)
def test_on_a_host_claude_has_its_own_sandbox_unless_yolo_lifts_it(fleet, sshd, yolo, sign, words):
    server = sshd.start()
    path = built_in(server.root / "agents", "claude", 'echo "$@"')
    write(server.root, {"agents/bin/socat": "#!/bin/sh\n"})
    fleet.configure(hosts={"build1": server.settings(path=path)}, agents={"claude": {"yolo": yolo}})
    # One that an earlier attempt installed would run outside that sandbox.
    fleet.project(setup="mkdir -p node_modules/.bin; ln -s /bin/false node_modules/.bin/claude")
    fleet.new("Look around.", "test -e seen")
    assert ("unconfined" in fleet.run().stdout) == yolo
    assert sign in (fleet.repo / "seen").read_text()
    assert words in fleet.radar("logs", "T1").stdout


def test_where_no_sandbox_can_start_host_add_and_the_report_say_so(fleet, sshd):
    server = sshd.start()
    path = built_in(server.root / "agents", "omp", "true", probe="""echo '"id"'""")
    write(server.root, {"agents/bin/bwrap": BROKEN})
    fleet.configure(hosts={"build1": server.settings(path=path)})
    assert "omp runs unconfined" in fleet.radar("host", "add", "build1").stdout
    fleet.new("Look around.", "test -e seen")
    fleet.run()
    (notice,) = fleet.json("report")["notices"]
    assert notice.startswith("omp on build1: Its commands run unconfined")
    assert "No permissions to make a namespace" in notice


def test_a_command_on_a_host_has_the_rights_of_its_user(fleet, sshd):
    server = sshd.start()
    fleet.configure(hosts={"build1": server.settings()})
    work(fleet, "touch ~/mark")
    assert (server.home / "mark").exists()


@pytest.mark.parametrize("setup", ["true", None])
def test_a_sandbox_that_cannot_start_costs_the_agent_nothing(fleet, setup):
    for_an_attempt = "[[ $RADAR_TASK && $1 == --json-status-fd ]]"
    fail_bubblewrap(fleet, f"{for_an_attempt} && mkdir {fleet.root}/once 2>/dev/null")
    fleet.project(setup=setup)
    work(fleet, "true")
    assert outcomes(fleet) == [("doer", "sandbox", 0), ("doer", "passed", 0)]
