"""The report for a terminal."""

from radar_fleet.views import Json
from radar_fleet.views.page import Page
from radar_fleet.views.status_page import add_more, add_opening, add_spend
from radar_fleet.views.text import clock, count, size_line, span

_ALL = "radar report --all"


def report_page(page: Page, report: Json, most: int | None) -> None:
    add_opening(page, report, most, brief=False, running="Still running")
    _add_landed(page, report)
    _add_false_claims(page, report)
    if report["notices"]:
        page.heading("Also")
        for notice in report["notices"]:
            page.row((notice, ""), indent=2)
    add_spend(page, report["spend"])
    if report["lost"]:
        page.heading("Time lost")
        page.table([[(span(t["seconds"]), ""), (t["what"], "")] for t in report["lost"]], 2)


def _add_landed(page: Page, report: Json) -> None:
    if not (landed := report["landed"]):
        return
    period = f"since {clock(report['since'])}" if report["since"] else "since the start"
    page.heading(f"Landed ({report['counts']['landed']:,})", period)
    several = len({task["project"] for task in landed}) > 1
    heads = Page(page.width)
    rows = [
        [
            (task["id"], "bold"),
            (task["commit"][:8], "yellow"),
            (task["project"] * several, "dim"),
            (size_line(task["size"]), "green"),
            (task["title"], ""),
        ]
        for task in landed
    ]
    heads.table(rows, 2)
    indent = 4 + max(len(task["id"]) for task in landed)
    for head, task in zip(heads.lines, landed, strict=True):
        page.lines.append(head)
        tries = f", on try {task['attempts']}" if task["attempts"] > 1 else ""
        passed = f"passed in {span(task['evidence']['duration'])}{tries}: {task['accept']}"
        page.row((passed, "dim"), indent=indent)
        for mark in task["marks"]:
            page.text(mark, "yellow", indent, ("! ", "yellow"))
    add_more(page, report["landed_more"], _ALL)
    page.text("To run a task's command again, on the commit that landed:", "dim", 2)
    page.command(landed[-1]["rerun"], 2)


def _add_false_claims(page: Page, report: Json) -> None:
    if not (claims := report["false_claims"]):
        return
    page.heading(f"Caught: {count(report['false_claims_total'], 'false claim')}")
    rows = []
    for claim in claims:
        said = f'said "{claim["claim"]}"' if claim["claim"] else "ended its turn"
        rows.append([(claim["attempt"], "bold"), (f"{claim['agent']} {said}", "")])
        rows.append([("", ""), (claim["found"], "red")])
    page.table(rows, 2)
    add_more(page, report["false_claims_total"] - len(claims), _ALL)
