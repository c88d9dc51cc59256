"""Bash itself confirms that a script which is said to be unable to fail does not fail."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from radar_fleet.gate.acceptance.can_fail import can_fail

COMMANDS = [
    *("false", "false", "test a", "true", "echo ok", "exit 0", "exit 1", "exit", "x=$(false)"),
    *("set -e", "set +e", "set -o pipefail", "set -o errexit", "set -uo pipefail -e", "! true"),
    *("echo ${unset:?}", "exec false", "trap 'exit 1' EXIT", "bash -ec 'false; true'"),
    *("(( 0 ))", "[[ a = b ]]", "true <<END && false\nEND\n:", "false 2>&1", "command exit 1"),
]
FORMS = [
    *("{}; {}", "{}\n{}", "{} && {}", "{} || {}", "{} | {}", "{} & {}", "( {} ); {}"),
    *("{} | tail -1; {}", "{} && {} | cat", "{{ {}; }} 2>&1 || {}", "{} || {{ {}; }}"),
    *("if {}; then {}; fi", "if false; then :; elif {}; then :; else {}; fi"),
    *("for x in a; do {}; done; {}", "f() {{ {}; }}; f; {}"),
]
scripts = st.recursive(
    st.sampled_from(COMMANDS),
    lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(scripts)
def test_no_script_that_fails_is_refused(script):
    if not can_fail(script):
        done = subprocess.run(["bash", "-c", script], input=b"", capture_output=True)
        # 141: a writer that outlives its reader. 2: no valid bash, which is refused before this.
        assert done.returncode in (0, 141, 2)
