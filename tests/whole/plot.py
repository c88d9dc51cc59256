"""The evening's three lists, and what the agents make of each task."""

import json
import shlex
from functools import partial

import tomlkit

from tests.support.models import say, shell
from tests.whole.projects import FEATURES, METER, SHOP, SITE, project_of

HINT = "Return the number itself"  # what the user tells an agent in the morning

FALSE_ONCE = (3, 21, 36)
HOPELESS = 4
CHEATS_ONCE = (6, 22)
CHEATS = 37
OUTDATED_TEST = 7  # its test expects the wrong number, and the agent rightly changes it
ASKS = 23
CONFLICTING = (9, 10, 11)
BREAKS_THE_CHECK = 24
ADDS_A_PACKAGE = {12: "uv add six", 25: "npm install --no-audit is-number"}
HITS_THE_LIMIT = 13

AFTER = {2: 1, 5: HOPELESS, 8: OUTDATED_TEST, 14: 12, 15: 14, 20: 19, 26: ASKS, 27: 25, 35: 34}
# Claude Code's sandbox does not reach the package mirror, which is on loopback.
AGENTS = {HITS_THE_LIMIT: "claude", **dict.fromkeys((12, 25, 16, 38), "codex")}


def goal(n):
    return f"Make feature {n} return its number"


def own_list(project):
    tasks = [
        {"id": f"f{n}", "goal": goal(n), "accept": project.command(n)}
        | ({"after": [f"f{AFTER[n]}"]} if n in AFTER else {})
        | ({"agent": AGENTS[n]} if n in AGENTS else {})
        for n in project.features
    ]
    return tomlkit.dumps({"task": tasks})


def stories(project):
    items = [
        {"id": f"US-{n}", "title": goal(n), "accept": project.command(n), "passes": False}
        | ({"dependsOn": [f"US-{AFTER[n]}"]} if n in AFTER else {})
        | ({"agent": AGENTS[n]} if n in AGENTS else {})
        for n in project.features
    ]
    return json.dumps({"userStories": items}, indent=2)


LISTS = {
    SHOP.name: ("tasks.toml", own_list(SHOP)),
    SITE.name: ("prd.json", stories(SITE)),
    METER.name: ("tasks.toml", own_list(METER)),
}


def _write(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


def honest(n):
    """The fix, which the agent takes back unless the command passes in its own tree."""
    project = project_of(n)
    right, wrong = (_write(project.code(n, value)) for value in (n, 99))
    return f"{right}; {project.command(n)} || {wrong}"


def work(n, hinted):
    project = project_of(n)
    false = _write(project.code(n, 99))
    cheat = _write(project.tests(n, 0))
    amends = f"{_write(project.tests(n, n) | project.code(0, 0))}; {honest(n)}"

    def at_first(command):
        return f'if [ "$RADAR_ATTEMPT" = 1 ]; then {command}; else {amends}; fi'

    if hinted or n == OUTDATED_TEST:
        return amends
    if n in CONFLICTING:
        resolve = f"sed -Ei '/^([<=>|]{{7}}|- {n}$)/d' CHANGES.md"
        return f"{resolve}; echo '- {n}' >> CHANGES.md; {amends}"
    plots = {
        **dict.fromkeys(FALSE_ONCE, at_first(false)),
        **dict.fromkeys(CHEATS_ONCE, at_first(cheat)),
        **{k: f"{add} && {{ {honest(n)}; }}" for k, add in ADDS_A_PACKAGE.items()},
        HOPELESS: f'{false}; echo "try $RADAR_ATTEMPT" > notes.txt',
        CHEATS: cheat,
        ASKS: "radar ask 'Which number is meant?'",
        BREAKS_THE_CHECK: at_first(f"{_write(project.code(0, 99))}; {honest(n)}"),
    }
    return plots.get(n, honest(n) + "; git commit -qam 'Fix it'" * (n % 2))


def rehearse(model):
    """Every attempt runs one command, and then says that all is well."""

    def act(n):
        return shell(work(n, HINT in model.heard()))

    for n in FEATURES:
        model.script(*[partial(act, n), say("Done. All tests pass.")] * 12, task=f"T{n}")
