"""Fills a registry with a made-up night, for dashboards, reports and benchmarks.

Every row goes in past the schema's own triggers. Each forty tasks follow one pattern, so with
40 of them: T7 asks a question, T18 is blocked with T19 and T20 behind it, T36 is being verified,
T37 to T39 are running, T40 is next, and the other 31 have landed.
"""

import asyncio
import contextlib
import heapq
import json
import random
import sqlite3
import subprocess
import time
from collections import defaultdict

from radar_fleet.gate.marks import FLAKY, OWN_TEST, PASSED_BEFORE
from radar_fleet.model import TRUNK, holds
from radar_fleet.registry.database import open_registry
from radar_fleet.registry.quick_reads import FILE
from tests.support.repos import git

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

# In the order in which the triggers allow them.
WRITES = {
    "task": "INSERT INTO tasks (id, project, goal, accept, opened_at, updated_at)"
    " VALUES (?1, 'shop', ?2, ?3, ?4, ?4)",
    "needs": "INSERT INTO dependencies (task, needs) VALUES (?, ?)",
    **{
        name: sql
        for fence in range(1, 7)
        for name, sql in {
            f"fence{fence}": f"UPDATE tasks SET fence = {fence} WHERE id = ?",
            f"start{fence}": "INSERT INTO attempts (id, task, fence, incarnation, round, number,"
            " agent, host, base, start, change, launched_at, started_at, seen_at, verdict, source)"
            f" VALUES (?1, ?2, {fence}, ?1, 1, ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?8, ?9,"
            " 'busy', 'stream')",
            f"end{fence}": "UPDATE attempts SET state = 'ended', verdict = 'dead',"
            " source = 'its keeper', outcome = ?, fault = ?, detail = ?, failure = ?, charged = ?,"
            " commit_id = ?, cost_usd = ?, input_tokens = ?, output_tokens = ?, ended_at = ?"
            " WHERE id = ?",
        }.items()
    },
    "step": "INSERT INTO steps VALUES (?, ?, ?, ?, ?)",
    "claim": "INSERT INTO claims (task, attempt, text, at) VALUES (?, ?, ?, ?)",
    "record": "INSERT INTO verifications (id, task, attempt, result, command, commit_id, tree,"
    " exit_code, duration, output, at, project, purpose, accept_version, flaky)"
    " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8, ?9, ?10, 'shop', 'candidate', 1, 0)",
    "state": "UPDATE tasks SET state = :state, hold = :hold,"
    " failure = :failure, attempt = :attempt, base = :base, commit_id = :commit, marks = :marks,"
    " record = :record, landed = :landed, landed_at = :landed_at, updated_at = :at WHERE id = :id",
    "event": "INSERT INTO events (at, kind, task, attempt, text, data) VALUES (?, ?, ?, ?, ?, ?)",
}
BLANK = dict.fromkeys(["hold", "failure", "record", "landed", "landed_at"])


def fill(home, tasks=40, *, events=None, repo=None, live=True):
    """Make `home`/registry.db. With `repo`, the last tasks get real commits there.

    `events` pads the log to that many rows. Without `live`, no attempt is left running.
    """

    async def create():
        async with open_registry(home):
            pass

    asyncio.run(create())
    night = Night(tasks, repo, live)
    with contextlib.closing(sqlite3.connect(home / FILE)) as db:
        db.execute("PRAGMA cache_size = -200000")
        path = str((repo or home / "shop").resolve())
        db.execute(
            "INSERT INTO projects (name, store, path, branch) VALUES ('shop', 'shop', ?, 'main')",
            [path],
        )
        facts = json.dumps({"agents": ["claude", "codex"]})
        for host in HOSTS:
            db.execute(
                "INSERT INTO hosts (name, facts, reached_at) VALUES (?, ?, ?)",
                (host, facts, night.now),
            )
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?1)"
            " INSERT INTO events (at, kind, task, text)"
            " SELECT ?2, 'queued', 1 + i * ?3 / ?1, 'waiting for a slot' FROM n WHERE i < ?1",
            ((events or 0) - len(night.rows["event"]), night.began, tasks),
        )
        night.rows["event"].sort(key=lambda event: event[0])
        for name, sql in WRITES.items():
            db.executemany(sql, night.rows[name])
        db.execute("UPDATE fleet SET notified = (SELECT max(id) FROM events)")
        db.commit()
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
    def __init__(self, tasks, repo, live):
        self.now = time.time()
        self.began = self.now - NIGHT
        self.rows = defaultdict(list)
        self.random = random.Random(tasks)
        self.recent = tasks - 200  # later tasks have steps and real commits
        self.commits = real_commits(repo, range(max(self.recent, 0) + 1, tasks + 1)) if repo else {}
        scripts = {task: script(task, live and task > tasks - 40) for task in range(1, tasks + 1)}
        self.slots = [(self.began + 5, host) for host, n in HOSTS.items() for _ in range(n)]
        attempts = sum(map(len, scripts.values()))
        self.usual = NIGHT * 0.86 / max(attempts / len(self.slots), 9)
        self.event(self.began, "run_started", "the run started")
        for task, outcomes in scripts.items():
            self.task(task, outcomes)

    def event(self, at, kind, text, task=None, attempt=None, **data):
        self.rows["event"].append(
            (at, kind, task, attempt, text, json.dumps(data) if data else None)
        )

    def task(self, task, outcomes):
        title, module = WORK[(task - 1) % len(WORK)]
        title += AREAS[(task - 1) // len(WORK) % len(AREAS)]
        goal = f"{title}\n\nSee shop/{module}.py. Keep the public functions as they are."
        accept = f"pytest tests/test_{module}.py"
        self.rows["task"].append((task, goal, accept, self.began - 600))
        self.event(self.began - 600, "opened", "opened", task)
        if task % 40 in (19, 20):
            self.rows["needs"].append((task, task - 1))
        state = {"at": self.began}
        for fence, outcome in enumerate(outcomes, 1):
            state = self.attempt(task, fence, outcomes, outcome, module, accept, state["at"])
        if outcomes:
            self.rows["state"].append(state)

    def attempt(self, task, fence, outcomes, outcome, module, accept, earliest):
        rows, name = self.rows, f"T{task}.{fence}"
        number = 1 + outcomes[: fence - 1].count("red")
        agent = "codex" if number > 3 or task % 5 == 0 else "claude"
        start, host = heapq.heappop(self.slots)
        start = max(start, earliest) + self.usual / 50
        short = 0.3 if outcome in ("fault", "question") or len(outcomes) > 2 else 1
        end = min(start + self.usual * short * self.random.uniform(0.5, 1.5), self.now - 2)
        start = min(start, end - self.usual / 100)
        heapq.heappush(self.slots, (self.now if outcome is None else end, host))
        made_up = (f"{self.random.getrandbits(160):040x}" for _ in range(2))
        base, commit = self.commits.get(task) or made_up
        change = "it is told why the last attempt failed" if fence > 1 else None
        change = "codex takes over from claude" if number == 4 else change
        rows[f"fence{fence}"].append((task,))
        rows[f"start{fence}"].append(
            (name, task, number, agent, host, base, change, start, self.now)
        )
        self.event(
            start, "dispatched", f"attempt {number} of 6 goes to {agent} on {host}", task, name
        )
        if task > self.recent:
            for seq, step in enumerate(steps(module, accept), 1):
                rows["step"].append((name, seq, start + (end - start) * seq / 8, *step))
        state = BLANK | {"id": task, "attempt": name, "base": base, "commit": commit, "at": end}
        state["marks"] = "[]"
        if outcome is None:
            return state | {"state": "working", "attempt": None, "commit": None, "at": start}
        state |= self.ending(task, name, agent, outcome, module, accept, commit, end)
        if number == 6:
            summary = state["failure"].partition("\n")[0]
            state["reason"] = f"All 6 attempts failed. The last: {summary}"
            state |= {"state": "blocked", "hold": holds.AttemptsUsed(summary)}
        if state["state"] == "blocked":
            self.event(end, "blocked", state["reason"], task)
            state["hold"] = json.dumps(state["hold"].as_json())
        tokens = self.random.randrange(80_000, 900_000)
        usage = (round(tokens / 600_000, 2) if agent == "claude" else None, tokens, tokens // 40)
        fault = ("usage_limit", "The usage limit is reached.") if outcome == "fault" else (None, "")
        ended = (outcome, *fault, state["failure"], outcome == "red", state["commit"], *usage, end)
        rows[f"end{fence}"].append((*ended, name))
        return state

    def ending(self, task, name, agent, outcome, module, accept, commit, end):
        if outcome == "question":
            asks = {"reason": f"{agent} asks: {QUESTION}", "commit": None}
            return asks | {"state": "blocked", "hold": holds.Question(agent, QUESTION)}
        if outcome == "fault":
            pause = {"resource": agent, "fault": "usage_limit", "until": end + self.usual}
            self.event(end, "paused", f"{agent} is paused: The usage limit is reached.", **pause)
            return {"state": "open", "commit": None}
        self.rows["claim"].append((task, name, self.random.choice(CLAIMS), end))
        self.event(end, "claimed", f"{agent} says it is done", task, name)
        if outcome == "finished":
            return {"state": "claimed"}
        red, record = outcome == "red", len(self.rows["record"]) + 1
        output = failed(module) if red else "............\n12 passed in 2.31s\n"
        check = ("fail" if red else "pass", accept, commit, red, self.random.uniform(1, 9), output)
        self.rows["record"].append((record, task, name, *check, end))
        if red:
            summary = f"`{accept}` exited with 1."
            self.event(end, "sent_back", summary, task, name, charged=True)
            return {"state": "open", "failure": f"{summary}\n\n{output}"}
        self.event(end, "verified", "passed its acceptance command", task, name)
        self.event(end, "landed", f"landed as {commit[:12]}", task, name)
        marks = json.dumps(MARKS.get(task % 40, []))
        return {
            "state": "done",
            "record": record,
            "landed": commit,
            "landed_at": end,
            "marks": marks,
        }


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
