"""The status as one screen, in parts that the report and a run's progress use too."""

from radar_fleet.views import Json
from radar_fleet.views.needs import stranded_line
from radar_fleet.views.page import COLOURS, Page, Span, coloured
from radar_fleet.views.text import ago, budget_line, clock, counts_line, span, spend_line

BAR = 30
_BAR_PARTS = (
    ("█", "green", ("landed", "overridden")),
    ("▒", "blue", ("working", "claimed", "verified", "closed")),
    ("▒", "red", ("blocked", "parked")),
    ("░", "dim", ("open",)),
)


def status_page(page: Page, status: Json, most: int | None) -> None:
    """`most` bounds the lists of attempts and hosts."""
    add_opening(page, status, most, brief=most is not None, running="Running")
    _add_hosts(page, status, most)
    add_pauses(page, status)
    add_spend(page, status["spend"], "in the last day")


def add_opening(page: Page, view: Json, most: int | None, *, brief: bool, running: str) -> None:
    """What the status and the report both start with. `running` heads the live attempts."""
    add_progress(page, view)
    if run := view["driver"]:
        tick = f", last tick {ago(run['tick_at'])}" if run["tick_at"] else ""
        page.text(f"A coordinator is running (pid {run['pid']}{tick}).", "dim")
    if view["next"]:
        page.text(view["next_reason"], "yellow")
        page.command(view["next"])
    _add_needs(page, view, brief)
    if view["running"]:
        page.heading(running)
        add_running(page, view, most)


def add_progress(page: Page, view: Json) -> None:
    counts = view["counts"]
    if not counts["total"] and not counts["cancelled"]:
        when = f"since {clock(view['since'])}" if view.get("since") else "yet"
        page.row((f"No tasks {when}", "bold"))
        page.command('radar task new --goal "WHAT TO DO" --accept "COMMAND THAT PROVES IT"')
        return
    page.row((view["headline"], "bold"))
    if page.width and counts["total"]:
        page.lines[-1] += [("  ", ""), *_bar(counts, page.width - len(view["headline"]) - 2)]
    if rest := counts_line(counts):
        page.text(rest)


def _bar(counts: Json, width: int) -> list[Span]:
    spans, filled, tasks = [], 0, 0
    for block, style, states in _BAR_PARTS:
        tasks += sum(counts[state] for state in states)
        end = min(BAR, width) * tasks // counts["total"]
        spans.append((block * (end - filled), style))
        filled = end
    return spans


def _add_needs(page: Page, view: Json, brief: bool) -> None:
    needs = view["needs_you"]
    if not needs:
        return
    page.heading(f"Needs you ({len(needs) + view['needs_more']:,})")
    for need in needs:
        style = COLOURS[need["kind"]]
        if need["task"]:
            page.row((need["task"], "bold"), coloured(need["kind"]), (need["title"], ""), indent=2)
        else:
            page.row((need["title"], f"bold {style}"), indent=2)
        if need["kind"] == "question":
            page.quote(need["reason"], 4, 3 if brief else 12)
        else:
            page.text(" ".join(need["reason"][:1000].split()), indent=4)
        if need["failure"] and not brief:
            page.output(need["failure"], 3, 4)
        if stranded := stranded_line(need):
            page.text(stranded, "yellow", 4)
        if need["kind"] in ("review", "stall"):
            page.command(need["look"], 4)
        page.command(need["fix"], 4, "$ " if need["fix_is_command"] else "")
        if not brief:
            page.gap()
    add_more(page, view["needs_more"])


def add_more(page: Page, more: int, how: str = "--all shows them") -> None:
    if more > 0:
        page.text(f"and {more:,} more ({how})", "dim", 2)


def add_running(page: Page, view: Json, most: int | None) -> None:
    running = view["running"][:most]
    rows = [
        [
            (attempt["task"], "bold"),
            (attempt["host"], ""),
            (attempt["agent"], ""),
            (f"{attempt['number']} of {attempt['cap']}", "yellow" * (attempt["number"] > 1)),
            (span(int(view["now"] - attempt["launched_at"])), ""),
            (f"{attempt['verdict']} ({attempt['source']})", COLOURS[attempt["verdict"]]),
            (attempt["title"], ""),
        ]
        for attempt in running
    ]
    page.table(rows, 2)
    add_more(page, len(view["running"]) - len(running), "radar status --all")


def _add_hosts(page: Page, status: Json, most: int | None) -> None:
    hosts = sorted(status["hosts"], key=lambda host: host["state"] in ("up", "unknown"))[:most]
    page.heading("Hosts")
    rows = [
        [
            (host["name"], ""),
            coloured(host["state"]),
            (f"{host['running']} of {host['slots']} slots", ""),
            (", ".join(host["agents"]), "dim"),
            (_last_reached(host), "dim"),
        ]
        for host in hosts
    ]
    page.table(rows, 2)
    add_more(page, len(status["hosts"]) - len(hosts))


def _last_reached(host: Json) -> str:
    if host["state"] not in ("down", "unknown"):
        return ""
    return f"reached {ago(host['reached_at'])}" if host["reached_at"] else "not reached yet"


def add_pauses(page: Page, status: Json) -> None:
    """Those that end by themselves. The others are among the needs."""
    if timed := [pause for pause in status["pauses"] if pause["until"] and not pause["fix"]]:
        page.heading("Paused")
        for pause in timed:
            until = clock(pause["until"])
            page.text(f"{pause['resource']} until {until}: {pause['reason'][:300]}", indent=2)


def add_spend(page: Page, spend: Json, note: str = "") -> None:
    if spend["attempts"] or spend["budgets"]:
        page.heading("Spend", note)
        page.table([[(used["agent"], ""), (spend_line(used), "")] for used in spend["agents"]], 2)
        for budget in spend["budgets"]:
            spent = budget["spent_usd"] >= budget["budget_usd"]
            page.text(budget_line(budget), "red" * spent, 2)
