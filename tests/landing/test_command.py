"""The check that an acceptance command gets when its task opens."""

import pytest

from radar_fleet.config import Project
from radar_fleet.errors import Refused, UsageError
from radar_fleet.gate.acceptance.validation import check_command
from radar_fleet.model import COMMAND_LIMIT
from tests.support.repos import commit, git, make_repo, write

PROGRAMS = ["pytest", "npm", "npx", "go", "cargo", "uv", "python", "docker", "curl", "jq", "flake8"]
SCRIPT = "#!/bin/sh\nexit 1\n"


@pytest.fixture
def project(tmp_path):
    files = {"run-tests": SCRIPT, "web/check.sh": SCRIPT, "tests/test_a.py": "", "out.txt": ""}
    repo = make_repo(tmp_path / "shop", files | {".gitignore": ".venv\n.env\n"})
    write(repo, {".venv/pyvenv.cfg": "", **{f".venv/bin/{name}": SCRIPT for name in PROGRAMS}})
    return Project("shop", repo, "main")


ORDINARY = r"""
pytest -q
pytest tests/test_a.py::test_one -k 'a or b'
pytest "tests/test_a.py::test_one[<div>]"
python -m pytest -x && echo ok
.venv/bin/pytest
source .venv/bin/activate && pytest
CI=1 timeout 60 pytest 2>&1
env -u HOME pytest > log.txt
set -o pipefail; pytest | tail -5
set -euo pipefail; pytest | tee log; echo done
set -e; pytest; echo done
pytest; status=$?; rm -f x; exit $status
pytest || { echo failed; exit 1; }
pytest || exit 1; echo done
pytest | tail -5; exit ${PIPESTATUS[0]}
pytest | tail -1 | grep -q passed
pytest -q; test $? -eq 5
if pytest; then exit 1; fi
go test ./...
go vet ./... && go test -run 'TestA|TestB' ./...
cargo test -- --nocapture
npm test -- --run && npx tsc --noEmit
uv run --with x pytest
./run-tests
./run-tests --all && ./run-tests --again
cd web && ./check.sh
(cd web && npm test) && ./run-tests
bash new-script.sh
bash -c 'pytest -q'
sh -ec 'pytest; echo ok'
make && ./build/app --selftest
cc -o t t.c && ./t
export PATH=$PWD/bin:$PATH; mytool --check
PATH=bin:$PATH mytool
command -v mytool && mytool
check() { grep -q "$1" out.txt; }; check a && check b
! grep -rn TODO tests
grep -q '<title>' out.txt
grep -c . out.txt | grep -qx 3
test -s T1.txt
test -f a -a -f b
[ "$(cat out.txt)" = hello ]
[[ $(wc -l < out.txt) -gt 3 ]]
(( $(wc -l <out.txt) > 3 ))
sleep 1; test -s T1.txt
sort <out.txt >sorted.txt && cmp out.txt sorted.txt
diff <(sort a) <(sort b)
cat missing.txt
ls build/app
git diff --exit-code
git status --porcelain | grep -q .
for f in tests/*.py; do python "$f" || exit 1; done
find tests -name '*.py' | xargs -n1 python
find . -name '*.py' -exec python {} +
python -c 'import shop; assert shop.total([]) == 0'
echo '{}' | python -m json.tool
echo 3 | ./run-tests
docker inspect -f '{{.Id}}' app
curl -fsS localhost:8000/health | jq -e .ok
awk 'END { exit NR != 3 }' out.txt
cat out.txt | awk '/x/ { found = 1 } END { exit !found }'
"$PYTHON" -m pytest
$(git rev-parse --show-toplevel)/run-tests
time pytest
trap 'rm -f x' EXIT; pytest
case $(cat out.txt) in ok) ;; *) exit 1;; esac
until curl -s localhost; do sleep 1; done
false
exit 1
""".strip().split("\n")
ORDINARY += [
    "pytest \\\n  -q",
    "python - <<'END'\nassert '<name>' in open('out.txt').read()\nEND",
    "set -e\n# TODO: <more>\npytest\necho ok\n",
]


def test_ordinary_commands_are_accepted_without_a_word(project):
    assert {command: check_command(command, project) for command in ORDINARY} == {
        command: [] for command in ORDINARY
    }


REFUSED = {
    "cannot fail": [
        *("true", ":", "exit 0", "echo ok", "/bin/true", "sleep 1", "# later"),
        *("pytest || true", "pytest || :", "pytest || echo failed", "pytest || exit 0"),
        *("pytest | tail", "pytest 2>&1 | tee log", "cd web && pytest | head -5"),
        *("pytest; echo done", "pytest\necho done", "pytest; exit 0", "pytest &"),
        *("pytest && echo yes || echo no", "if pytest; then echo y; else echo n; fi"),
        *("bash -c 'pytest; true'", "(pytest; true)", "set -e; pytest || true"),
        *("source .venv/bin/activate; pytest || true", 'pytest >log 2>&1; echo "exit $?"'),
    ],
    "not valid bash": ["pytest 'a", 'echo "$(pytest', "pytest &&", "if pytest", "fi", "a ;; b"],
    "placeholder": [
        *("TODO", "tbd", "...", "<command>", "pytest <test file>", "your-test-command"),
        *("pytest path/to/test.py", "pytest tests/<name>.py", "{{ command }}", "pytest …"),
    ],
    "not on PATH": [
        *("pytets -q", "pytest && flake9", "CI=1 timeout 5 pytets", "bash -c 'pytets'"),
        "the tests pass",
    ],
    "not there": ["./run-test", "cd web && ./run-tests", "/opt/nowhere/bin/x", ".venv/bin/nox"],
}


@pytest.mark.parametrize("why", REFUSED)
def test_a_command_that_proves_nothing_is_refused_with_the_reason(project, why):
    said = {}
    for command in REFUSED[why]:
        try:
            said[command] = check_command(command, project)
        except Refused as refusal:
            said[command] = why if why in refusal.cause and refusal.fix else refusal
    assert said == dict.fromkeys(REFUSED[why], why)


@pytest.mark.parametrize(
    "command", ["", " \n", "a\0b", "pytest -q\r\n", "x" * (COMMAND_LIMIT + 1)], ids=len
)
def test_text_that_is_no_command_is_bad_usage(project, command):
    with pytest.raises(UsageError):
        check_command(command, project)


def test_checking_runs_nothing(project, tmp_path):
    check_command(f"test $(touch {tmp_path}/ran) -o `touch {tmp_path}/ran`", project)
    assert not (tmp_path / "ran").exists()


def test_a_script_may_come_from_the_agent_a_pin_or_the_branch(project):
    assert check_command("./bin/new", project, may_change=["bin/*"]) == []
    assert check_command("./bin/new", project, pinned=["bin/new"]) == []
    git(project.path, "switch", "-qc", "elsewhere")
    commit(project.path, {"run-tests": None})
    assert check_command("./run-tests", project) == []


def test_a_program_that_setup_may_install_only_gets_a_warning(project):
    (warning,) = check_command("vitest run", project._replace(setup="npm ci"))
    assert "'vitest'" in warning


def test_naming_a_file_that_checks_will_not_see_gets_a_warning(project):
    write(project.path, {"tests/test_new.py": "x", "out.txt": "edited", ".env": "A=1"})
    (warning,) = check_command("pytest ./tests/", project)
    assert "--with tests/test_new.py" in warning
    assert check_command("pytest ./tests/", project, pinned=["tests/test_new.py"]) == []
    assert "uncommitted changes" in check_command("grep -q a out.txt", project)[0]
    assert "`copy`" in check_command("grep -q A .env", project)[0]
    assert check_command("grep -q A .env", project._replace(copy=(".env",))) == []
    assert check_command("pytest tests/test_a.py", project) == []


@pytest.mark.parametrize("path", ["tests/test_new.py", "tests/test_a.py", "verify.sh"])
def test_naming_a_test_that_is_not_committed_as_it_stands_is_refused(project, path):
    write(project.path, {path: "written this evening"})
    command = f"bash {path}" if path.endswith(".sh") else f"pytest {path}::test_one"
    with pytest.raises(Refused, match=f"--with {path}"):
        check_command(command, project)
    assert check_command(command, project, pinned=[path]) == []
