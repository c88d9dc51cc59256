"""Fills a registry with a made-up night, for dashboards, reports and benchmarks.

The night is played through the registry's own functions, with the clock set to each step's time.
Each forty tasks follow one pattern, so with 40 of them: T7 asks a question, T18 is blocked with T19
and T20 behind it, T36 is being verified, T37 to T39 are running, T40 is next, and the other 31 have
landed.
"""

import asyncio
import contextlib
import heapq
import random
import sqlite3
import subprocess
import time

from radar_fleet.gate.marks import FLAKY, OWN_TEST, PASSED_BEFORE
from radar_fleet.model import TRUNK, Check, NewTask, Pause, Resource
from radar_fleet.registry import (
    attempts,
    events,
    fleet,
    keeper_events,
    landings,
    pauses,
    tasks,
    work,
)
from radar_fleet.registry.database import Registry, open_registry
from tests.support.repos import git
from tests.support.writes import end_attempt, keeper_event

HOSTS = {"build1": 2, "build2": 2, "gpu1": 1}
NIGHT = 7 * 3600

WORK = [
    ("Round prices to the currency's minor unit", "prices"),
    ("Paginate the order history", "orders"),
    ("Reject expired coupons at checkout", "coupons"),
    ("Retry failed webhooks with backoff", "webhooks"),
    ("Export invoices as CSV", "invoices"),
    ("Keep the cart across a login", "cart"),
    ("Rate-limit the public search API", "search"),
    ("Validate postcodes by country", "addresses"),
    ("Send one email per shipment", "shipping"),
    ("Hide sold-out variants from listings", "catalog"),
    ("Refund partial orders", "refunds"),
    ("Log every change to a price", "audit"),
    ("Expire idle sessions after an hour", "sessions"),
    ("Resize product images on upload", "images"),
    ("Reserve stock during payment", "stock"),
    ("Show tax separately on receipts", "receipts"),
    ("Sort reviews by helpfulness", "reviews"),
    ("Move order totals to Decimal", "totals"),
    ("Split payments across gift cards", "giftcards"),
    ("Report daily revenue by region", "revenue"),
]
AREAS = ["", " (admin)", " (API v2)", " (mobile)", " (wholesale)"]
CLAIMS = [
    "Done. All tests pass.",
    "Implemented and tested.",
    "The change is in and tests are green.",
]
QUESTION = "Should the limit apply per API key or per IP address? Guests have no key."
MARKS = {4: [OWN_TEST], 13: [PASSED_BEFORE], 26: [FLAKY]}


class _SameThread(sqlite3.Connection):
    """What the registry asks of aiosqlite, without a trip to a thread for each statement."""

    async def execute_fetchall(self, *query):
        return self.execute(*query).fetchall()

    async def executemany(self, *query):
        super().executemany(*query)

    async def commit(self):
        super().commit()

    async def rollback(self):
        super().rollback()


def fill(home, tasks=40, *, events=0, repo=None, live=True, ago=0):
    """Make `home`/registry.db. With `repo`, the last tasks get real commits there.

    `events` pads the log to that many rows. Without `live`, no attempt is left running.
    The night ended `ago` seconds before now.
    """

    async def play():
        async with open_registry(home) as made:
            connection = sqlite3.connect(made.path, isolation_level=None, factory=_SameThread)
        with contextlib.closing(connection):
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA cache_size = -200000")
            night = Night(tasks, repo, live, time.time() - ago)
            await night.play(Registry(connection, made.path), repo or home / "shop", events)

    asyncio.run(play())
    config = home / "config.toml"
    if not config.exists():
        hosts = (f'[hosts.{name}]\nssh_config = "{home}/ssh_config"\n' for name in HOSTS)
        config.write_text(
            "".join(f"{h}slots = {n}\n" for h, n in zip(hosts, HOSTS.values(), strict=True))
        )
        # Should anything try to reach these made-up hosts, it gets no further than `false`.
        (home / "ssh_config").write_text("Host *\n  ProxyCommand false\n")


def script(task, last_block):
    """The outcomes of a task's attempts."""
    place = (task - 1) % 40 + 1
    if last_block and place >= 36:
        return {36: ["finished"], 38: ["red", None], 40: []}.get(place, [None])
    special = {7: ["question"], 18: ["red"] * 6, 19: [], 20: [], 22: ["fault", "passed"]}
    return special.get(place, ["red", "passed"] if place in (3, 11, 29) else ["passed"])


class Night:
    def __init__(self, tasks, repo, live, now):
        self.now, self.began = now, now - NIGHT
        self.random = random.Random(tasks)
        self.recent = tasks - 200  # later tasks have steps and real commits
        self.commits = real_commits(repo, range(max(self.recent, 0) + 1, tasks + 1)) if repo else {}
        self.scripts = {n: script(n, live and n > tasks - 40) for n in range(1, tasks + 1)}
        self.slots = [(self.began + 5, host) for host, n in HOSTS.items() for _ in range(n)]
        attempts = sum(map(len, self.scripts.values()))
        self.usual = NIGHT * 0.86 / max(attempts / len(self.slots), 9)

    async def play(self, db, path, least_events):
        async with db.transaction() as tx:
            tx.now = self.now
            await fleet.save_project(tx, "shop", path.resolve(), "main")
            for host in HOSTS:
                await fleet.host_reached(tx, host, {"agents": ["claude", "codex"]})
            tx.now = self.began - 600
            await tasks.open_tasks(tx, [new_task(number) for number in self.scripts])
            tx.now = self.began
            tx.log("run_started", "the run started")
            for number, outcomes in self.scripts.items():
                tx.now = self.began
                for outcome in outcomes:
                    await self.attempt(tx, await tasks.get(tx, number), outcome)
            tx.now = self.began
            for n in range(missing := least_events - len(tx.events)):
                tx.log("queued", "waiting for a slot", 1 + n * len(self.scripts) // missing)
            tx.events.sort(key=lambda event: event[0])
        async with db.transaction() as tx:
            await fleet.set_notified(tx, await events.last_id(tx))

    def take_slot(self, earliest, outcome, tries):
        """An attempt's host, start and end."""
        start, host = heapq.heappop(self.slots)
        start = max(start, earliest) + self.usual / 50
        short = 0.3 if outcome in ("fault", "question") or tries > 2 else 1
        end = min(start + self.usual * short * self.random.uniform(0.5, 1.5), self.now - 2)
        heapq.heappush(self.slots, (self.now if outcome is None else end, host))
        return host, min(start, end - self.usual / 100), end

    async def attempt(self, tx, task, outcome):
        host, start, end = self.take_slot(tx.now, outcome, len(self.scripts[task.id]))
        agent = "codex" if task.charges >= 3 or task.id % 5 == 0 else "claude"
        made_up = (f"{self.random.getrandbits(160):040x}" for _ in range(2))
        base, commit = self.commits.get(task.id) or made_up
        change = "it is told why the last attempt failed" if task.fence else None
        change = "codex takes over from claude" if task.charges == 3 else change
        tx.now = start
        plan = attempts.Plan(agent, host, base, base, change=change)
        attempt = await attempts.start(tx, task, plan)
        said = [keeper_event(attempt, 1, "started", start)]
        if task.id > self.recent:
            for seq, (kind, text) in enumerate(steps(module_of(task.id), task.accept), 2):
                step = keeper_event(attempt, seq, "step", start + (end - start) * (seq - 1) / 8)
                said.append(step | {"data": {"kind": kind, "text": text}})
        tx.now = self.now if outcome is None else end
        said.append(keeper_event(attempt, 9, "heartbeat", tx.now, verdict="busy", source="stream"))
        await keeper_events.take(tx, said)
        if outcome:
            await self.end(tx, attempt, outcome, commit)

    async def end(self, tx, attempt, outcome, commit):
        tokens = self.random.randrange(80_000, 900_000)
        cost = round(tokens / 600_000, 2) if attempt.agent == "claude" else None
        usage = {"input_tokens": tokens, "output_tokens": tokens // 40, "cost_usd": cost}
        if outcome == "question":
            await end_attempt(tx, attempt.id, outcome, usage=usage, message=QUESTION)
        elif outcome == "fault":
            fault, detail, agent = "usage_limit", "The usage limit is reached.", attempt.agent
            await end_attempt(tx, attempt.id, outcome, usage=usage, fault=fault, detail=detail)
            until = min(tx.now + self.usual, self.now)
            await pauses.pause(tx, Pause(Resource(agent), fault, detail, None, tx.now, until))
        else:
            claim = self.random.choice(CLAIMS)
            task = await end_attempt(tx, attempt.id, usage=usage, message=claim, commit=commit)
            if outcome != "finished":
                await self.check(tx, task, is_red=outcome == "red")

    async def check(self, tx, task, is_red):
        commit, seconds = task.commit_id, self.random.uniform(1, 9)
        output = failed(module_of(task.id)) if is_red else "............\n12 passed in 2.31s\n"
        result = "fail" if is_red else "pass"
        check = Check(result, task.accept, commit, commit, int(is_red), seconds, output)
        record = await work.add_record(tx, "shop", task, "candidate", check)
        if is_red:
            failure = f"`{task.accept}` exited with 1.\n\n{output}"
            await work.send_back(tx, task, "red", failure, charge=True)
            return
        task = await work.verify(tx, task, record, MARKS.get(task.id % 40, []))
        intent = await landings.intend(tx, "shop", task.base, commit, [(task, commit)])
        await landings.complete(tx, intent)


def module_of(number):
    return WORK[(number - 1) % len(WORK)][1]


def new_task(number):
    title, module = WORK[(number - 1) % len(WORK)]
    title += AREAS[(number - 1) // len(WORK) % len(AREAS)]
    goal = f"{title}\n\nSee shop/{module}.py. Keep the public functions as they are."
    after = (number - 1,) if number % 40 in (19, 20) else ()
    return NewTask("shop", goal, f"pytest tests/test_{module}.py", after=after)


def failed(module):
    return (
        "E   AssertionError: assert Decimal('19.98') == Decimal('19.99')\n"
        f"FAILED tests/test_{module}.py::test_rounds_half_up\n1 failed, 11 passed in 2.40s\n"
    )


def steps(module, accept):
    return [
        ("text", f"I'll read shop/{module}.py and its tests first."),
        ("tool", f"Read shop/{module}.py"),
        ("tool", f"Bash {accept}"),
        ("result", failed(module)),
        ("text", "The amount is rounded before the discount is applied. I'll swap the two."),
        ("tool", f"Edit shop/{module}.py"),
    ]


def real_commits(repo, tasks):
    """A chain of commits on trunk. Returns each task's base and commit."""
    parent, stream = git(repo, "rev-parse", "HEAD"), []
    for task in tasks:
        title, module = WORK[(task - 1) % len(WORK)]
        code = f'"""{title}."""\n\nfrom decimal import Decimal\n' + "".join(
            f"\n\ndef {module}_{n}(amount):\n"
            f'    return round(amount * Decimal("1.{n * task % 7}"), 2)\n'
            for n in range(2 + task * 7 % 19)
        )
        stream.append(
            f"commit {TRUNK}\ncommitter Test User <user@example.invalid> 1800000000 +0000\n"
            f"data {len(title)}\n{title}\n{'' if stream else f'from {parent}{chr(10)}'}"
            f"M 644 inline shop/{module}.py\ndata {len(code)}\n{code}\n"
        )
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo, input="".join(stream).encode(), check=True
    )
    chain = [parent, *git(repo, "rev-list", "--reverse", f"{parent}..{TRUNK}").split()]
    return {task: chain[place : place + 2] for place, task in enumerate(tasks)}
