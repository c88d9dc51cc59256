"""A task's story for a terminal: each attempt, with its claim beside the evidence."""

from radar_fleet.views import Json
from radar_fleet.views.page import COLOURS, Page, coloured
from radar_fleet.views.text import attempt_facts, clock, span, worker_line

LABEL = 11
OUTPUT_LINES = 8

PURPOSES = {
    "candidate": "its work",
    "baseline": "the base, before any work",
    "pristine": "its work with trunk's tests",
    "post-merge": "the merged commit",
    "check": "the project's check",
    "recheck": "a recheck",
}


def story_page(page: Page, story: Json, *, whole: bool = False) -> None:
    """Unless `whole`, long texts and outputs are cut short."""
    page.row((story["id"], "bold"), coloured(story["label"]), (story["title"], "bold"))
    goal = story["goal"].strip()
    first, _, rest = goal.partition("\n")
    if page.lines[-1][-1][0] == first.strip():  # the heading has said all of it
        goal = rest
    if goal:
        page.quote(goal, 2, None if whole else 20)
    page.gap()
    _add_terms(page, story)
    if story["question"]:
        page.heading("It asks")
        page.quote(story["question"], 2)
    if story["fix"]:
        page.gap()
        page.command(story["fix"], 2)
    for attempt in story["history"]:
        _add_attempt(page, story, attempt, whole)
    if any(item["attempt"] is None for item in story["claims"] + story["verifications"]):
        page.heading("Apart from any attempt")
        _add_evidence(page, story, None, whole)
    _add_changes(page, story)


def _field(page: Page, name: str, value: str | None, style: str = "") -> None:
    if value:
        page.text(value, style, 2, (name.ljust(LABEL), "dim"))


def _add_terms(page: Page, story: Json) -> None:
    def tasks(key: str) -> str:
        return ", ".join(f"{task['id']} ({task['label']})" for task in story[key])

    retired = " (retired: it gates no later landing)" * story["retired"]
    _field(page, "accept", story["accept"] + retired)
    _field(page, "project", story["project"])
    _field(page, "agent", " ".join(filter(None, (story["agent"], story["model"]))))
    _field(page, "priority", str(story["priority"] or ""))
    _field(page, "may change", " ".join(story["may_change"]))
    _field(page, "locks", " ".join(story["locks"]))
    _field(page, "after", tasks("after"))
    _field(page, "needed by", tasks("dependents"))
    _field(page, "opened", clock(story["opened_at"]))
    if story["history"]:
        _field(page, "charged", f"{story['attempts']} of {story['cap']} attempts")
    if story["landed"]:
        _field(page, "landed", f"{clock(story['landed_at'])} as {story['landed'][:12]}", "green")
    for mark in story["marks"]:
        _field(page, "note", mark, "yellow")
    if not story["question"]:
        _field(page, "reason", story["reason"], COLOURS.get(story["label"], ""))


def _add_attempt(page: Page, story: Json, attempt: Json, whole: bool) -> None:
    ended = attempt["state"] == "ended"
    outcome = attempt["fault"] or attempt["outcome"] or attempt["state"]
    outcome = outcome.replace("_", " ") + ", not charged" * (ended and attempt["tone"] == "free")
    page.gap()
    page.row(
        (attempt["attempt"], "bold"),
        (outcome, COLOURS[attempt["tone"]]),
        (worker_line(attempt), ""),
        (", ".join(attempt_facts(attempt)), "dim"),
    )
    _field(page, "changed", attempt["change"])
    if not ended:
        _field(page, "verdict", f"{attempt['verdict']} ({attempt['source']})")
    elif attempt["outcome"] in ("crashed", "deadline", "fault", "stopped", "passed"):
        _field(page, "ended", attempt["detail"])
    _field(page, "commit", (attempt["commit"] or "")[:12])
    explained = _add_evidence(page, story, attempt["attempt"], whole)
    if attempt["failure"]:
        summary, _, details = attempt["failure"].partition("\n")
        _field(page, "sent back", summary, "red")
        if not explained:
            _add_output(page, details, whole)


def _add_evidence(page: Page, story: Json, attempt: str | None, whole: bool) -> bool:
    """Returns whether the output of a failed check was among it."""
    for claim in story["claims"]:
        if claim["attempt"] == attempt and claim["text"].strip():
            first = len(page.lines)
            page.quote(claim["text"], LABEL + 2, None if whole else 6)
            page.lines[first][0] = (f"  {'claim'.ljust(LABEL)}│ ", "dim")
    records = [record for record in story["verifications"] if record["attempt"] == attempt]
    failed = False
    for record in records:
        code = f"exit {record['exit_code']}, " if record["exit_code"] else ""
        facts = f"{code}{span(record['duration'])}{', flaky' * record['flaky']}"
        subject = PURPOSES.get(record["purpose"], record["purpose"])
        text = f"{record['result']} on {subject} ({record['commit'][:8]}, {facts})"
        expected = record["purpose"] == "baseline"
        _field(page, "evidence", text, "dim" if expected else COLOURS[record["result"]])
        if record["command"] != story["accept"]:
            _field(page, "", f"ran {record['command']}", "dim")
        if whole or (record["result"] != "pass" and not expected):
            _add_output(page, record["output"], whole)
        failed |= record["result"] != "pass" and not expected
    return failed


def _add_output(page: Page, output: str, whole: bool) -> None:
    if whole and output.strip():
        page.quote(output, LABEL + 2)
    else:
        page.output(output, OUTPUT_LINES, LABEL + 2)


def _add_changes(page: Page, story: Json) -> None:
    # What a retry changed stands with its attempt.
    if changes := [change for change in story["changes"] if change["kind"] != "retry"]:
        page.heading("Decisions")
    for change in changes:
        kind = change["kind"].replace("_", " ")
        page.row((clock(change["at"]), "dim"), (f"{kind}, by {change['who']}", ""), indent=2)
        if change["kind"] == "answer":
            shown = {"  asked": change["old"], "  answer": change["new"]}
        elif change["kind"] in ("reopen", "close", "cancel", "override"):
            shown = {"  why": change["reason"]}
        else:
            shown = {"  was": change["old"], "  now": change["new"], "  why": change["reason"]}
        for name, value in shown.items():
            _field(page, name, value and value[:2000])
