"""The guide's commands, run in order as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

from radar_fleet.registry.coordinator_lock import coordinator_pid
from tests.support.repos import commit, git, write

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
AGENT = """
module=$(tee "$TMPDIR/brief" | grep -oPm1 'tests/test_\\K\\w+')
if [[ $module == tax ]] && ! grep -q 20% "$TMPDIR/brief"; then radar ask "Which rate?"; exit; fi
echo "WORKS = True" >"$module.py"
"""


def module_test(name):
    return {
        f"tests/test_{name}.py": f"def test_it():\n    import {name}\n    assert {name}.WORKS\n"
    }


def test_the_guide_works_from_top_to_bottom(fleet, sshd):
    files = {"conftest.py": "", "cart.py": "WORKS = True\n", ".gitignore": "__pycache__\n"}
    for name in ("cart", "prices", "tax", "coupons"):
        files |= module_test(name)
    commit(fleet.repo, files)
    write(fleet.repo, module_test("receipts"))
    fleet.env["PATH"] = f"{Path(sys.executable).parent}:{fleet.env['PATH']}"
    fleet.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    host = sshd.start("build1", env={"PATH": fleet.env["PATH"]})
    fleet.configure(hosts={"build1": host.settings()})
    fleet.agent("scripted", AGENT)

    shown = ""
    for block in re.findall(r"^```sh\n(.*?)^```", GUIDE.read_text(), re.M | re.S):
        options = {"cwd": fleet.repo, "env": fleet.env, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-exc", block], stdin=subprocess.DEVNULL, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        fleet.wait(lambda: not coordinator_pid(fleet.home))
        shown += done.stdout

    assert "2 of 3 landed" in shown
    assert "radar task answer T3" in shown
    assert [bool(task["landed"]) for task in fleet.json("task", "list")] == [True] * 4
    assert "WORKS" in git(fleet.repo, "show", "main:coupons.py")
    assert git(fleet.repo, "status", "--porcelain") == ""
