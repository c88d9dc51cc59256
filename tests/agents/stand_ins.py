"""Programs named after the built-in agents, which replay what the real ones wrote."""

import shlex
import time

from tests.agents.direct import STREAMS
from tests.agents.record import RESET_AT
from tests.support.repos import write


class StandIn:
    """Runs one bash script for each launch, and the last of them from then on."""

    def __init__(self, fleet, name, *scripts, **settings):
        self.folder = fleet.root / f"{name}-launches"
        self.folder.mkdir()
        self.logged_out = (
            fleet.root / f"{name}-logged-out"
        )  # if there, login checks fail and say so
        cases = "".join(f"{n}) {script}\n;;\n" for n, script in enumerate(scripts[:-1], 1))
        program = f"""#!/bin/bash
case $1 in
auth | login | models) [ -e {self.logged_out} ] || exit 0; echo asked >{self.logged_out}; exit 1;;
sandbox | --version) exit 0;;
esac
[[ $1 == --cwd=* ]] && cd "${{1#*=}}"
n=1; until mkdir {self.folder}/$n 2>/dev/null; do n=$((n + 1)); done
printf '%s\\n' "$@" >{self.folder}/$n/arguments; env >{self.folder}/$n/environment
cat >{self.folder}/$n/brief
case $n in {cases} *) {scripts[-1]}
;; esac
"""
        write(fleet.root, {f"agents/{name}": program})
        fleet.env["PATH"] = f"{fleet.root}/agents:/usr/bin:/bin"
        keep = [str(fleet.root), str(STREAMS)]
        fleet.configure(agents={name: {"stagger": "0s", "keep": keep, **settings}})

    @property
    def launches(self):
        return len(list(self.folder.iterdir()))

    def saw(self, launch, what):
        return (self.folder / str(launch) / what).read_text()


def lines(stream, span="$!p"):
    """Bash that prints the lines of a recording that a sed program picks."""
    return f"sed -n {shlex.quote(span)} {shlex.quote(str(STREAMS / f'{stream}.jsonl'))}"


def replay(stream):
    return f'{lines(stream)}; exit "$({lines(stream, "$p")})"'


def claude_limit(seconds):
    reset = int(time.time() + seconds)
    return f"{lines('claude-limit')} | sed s/{RESET_AT}/{reset}/g; exit 1"


def outcomes(fleet, task="T1"):
    """Each attempt as (agent, its fault or else its outcome, whether it was charged)."""
    query = "SELECT agent, ifnull(fault, outcome), charged FROM attempts WHERE task = ?"
    return fleet.sql(f"{query} ORDER BY fence", task[1:])


def pauses(fleet):
    return fleet.sql("SELECT agent, host, fault FROM pauses ORDER BY agent")
