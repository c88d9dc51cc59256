"""Random trains against a model in which a tree is a set of file names."""

import random

import pytest

from tests.support.repos import commit

pytestmark = pytest.mark.anyio


def command(needs=(), never_together=()):
    tests = [f"[ -e {name} ]" for name in needs]
    tests += [f"! [ -e {a} -a -e {b} ]" for a, b in never_together]
    return " && ".join(tests or ["[ -e README.md ]"])


def holds(files, needs=(), never_together=()):
    return set(needs) <= files and not any(set(pair) <= files for pair in never_together)


@pytest.mark.parametrize("seed", range(6))
async def test_main_moves_only_through_the_gate_and_only_the_guilty_pay(yard, seed):
    chance = random.Random(seed)
    names = [f"f{n}" for n in range(10)]
    forbidden = [chance.choices(names, k=2) for _ in range(chance.randrange(4))]
    yard.configure(check=command(never_together=forbidden))
    terms, users_own, waiting = {}, {yard.head()}, list(names)
    while waiting:
        trunk = yard.files(await yard.base())
        for _ in range(min(chance.randint(2, 6), len(waiting))):
            name = waiting.pop()
            rivals = [n for n in chance.sample(names, chance.randrange(3)) if n not in trunk]
            term = ([name], [(name, rival) for rival in rivals if rival != name])
            task = await yard.passed({name: name}, command(*term), priority=chance.randrange(3))
            terms[task] = term
        if chance.random() < 0.3:
            users_own.add(commit(yard.repo, {f"mine{len(waiting)}": "x"}))
        await yard.land()

    def gate_holds(files):
        standing = [term for term in terms.values() if term[0][0] in files]
        return holds(files, (), forbidden) and all(holds(files, *term) for term in standing)

    moves = set(yard.git("reflog", "--format=%H", "main").split()) - users_own
    assert moves and moves == set(await yard.db.column("SELECT tip FROM landings"))
    for tip in moves:
        files = yard.files(tip)
        assert gate_holds(files)
        passes = "SELECT command FROM verifications WHERE commit_id = ? AND result = 'pass'"
        due = {command(*term) for term in terms.values() if term[0][0] in files}
        assert set(await yard.db.column(passes, tip)) >= {*due, yard.project.check}

    for task, ((name,), _) in terms.items():
        (fate,) = await yard.fates(task)
        if name in yard.files():
            assert fate == ("landed", 0)
            continue
        assert fate == ("open", 1)
        red = "SELECT commit_id FROM verifications WHERE task = ? AND result = 'fail'"
        (judged,) = await yard.db.column(red, task)
        assert yard.stored(f"{judged}^") in moves | users_own
        files = yard.files(judged, in_store=True)
        assert gate_holds(files - {name}) and not gate_holds(files)
