"""The panels around the list of tasks."""

from rich.text import Text

from radar_fleet.tui.look import joined, styled, toned
from radar_fleet.views import Json
from radar_fleet.views.board import GROUPS, PROGRESS, badge, standing, tone
from radar_fleet.views.needs import stranded_line
from radar_fleet.views.text import clock, line, spend_line

SLOTS_DRAWN = 8
HOSTS_SHOWN = 12
NEEDS_SHOWN = 3  # where there are no side panels


def summary(fleet: Json, width: int) -> Text:
    head = styled(
        ("radar  ", "accent"), (fleet["headline"] if fleet["counts"]["total"] else "", "bold")
    )
    mode = styled((f"● {fleet['mode']}", tone(fleet["mode"])))
    if fleet["next"]:
        mode = styled(("Next: ", "muted"), fleet["next"], "   ", mode)
    bar, drawn, total = Text(), 0, fleet["counts"]["total"] or 1
    for name in PROGRESS:
        drawn += fleet["groups"][name]
        bar += styled(("━" * (drawn * width // total - len(bar)), tone(name)))
    counts = [
        styled((f"{number:,}", tone(name)), (f" {GROUPS[name].title.lower()}", "muted"))
        for name, number in fleet["groups"].items()
        if number
    ]
    spend = f"24 h: {spend_line(fleet['spend'])}" if fleet["spend"]["attempts"] else ""
    rows = [
        _apart(head, mode, width),
        styled(bar, ("━" * (width - len(bar)), "line")),
        _apart(Text("   ").join(counts), styled((spend, "muted")), width),
    ]
    if fleet["problem"]:
        rows.append(styled((line(fleet["problem"]), "bad")))
    return joined(rows)


def _apart(left: Text, right: Text, width: int) -> Text:
    gap = width - left.cell_len - right.cell_len
    return styled(left, " " * gap, right) if gap > 1 else left


def _host(host: Json) -> Text:
    return styled(("● ", tone(host["state"])), line(host["name"], 12))


def hosts(fleet: Json) -> Text:
    rows = []
    for host in fleet["hosts"][:HOSTS_SHOWN]:
        slots = min(host["slots"], SLOTS_DRAWN)
        busy = min(slots, -(-host["running"] * slots // (host["slots"] or 1)))
        name = _host(host)
        name.pad_right(15 - name.cell_len)
        use = (f"{host['running']}/{host['slots']}".ljust(6), "muted")
        meter = styled(use, ("■" * busy, "live"), ("■" * (slots - busy), "line"))
        rows.append(styled(name, toned(host["state"], 9), meter))
    if (more := len(fleet["hosts"]) - HOSTS_SHOWN) > 0:
        rows.append(styled((f"and {more} more", "muted")))
    for pause in fleet["pauses"]:
        until = f" until {clock(pause['until'])}" if pause["until"] else ""
        about = f" {pause['resource']}{until}: {line(pause['reason'], 100)}"
        rows.append(styled("\n", toned("paused"), (about, "muted")))
    return joined(rows)


def side_lines(fleet: Json) -> Text:
    """For a terminal with no room for the side panels: the needs that no task's row shows."""
    needs = [need for need in fleet["needs_you"] if not need["task"]]
    rows = [
        styled((line(need["title"]), tone(need["kind"])), (f"  {line(need['reason'])}", "muted"))
        for need in needs[:NEEDS_SHOWN]
    ]
    if needs:
        rows.append(styled(("`radar status` has the whole of what needs you.", "muted")))
    parts = [styled(toned("paused"), " ", pause["resource"]) for pause in fleet["pauses"]]
    for host in fleet["hosts"]:
        use = f"{host['running']}/{host['slots']}" if host["state"] == "up" else host["state"]
        parts.append(styled(_host(host), (f" {use}", "muted")))
    return joined([*rows, Text("   ").join(parts)])


def needs(fleet: Json) -> Text:
    rows = []
    for need in fleet["needs_you"]:
        name = f"{need['task']} " if need["task"] else ""
        rows.append(styled((name, tone(need["kind"])), (line(need["title"], 72), "bold")))
        rows.append(styled((line(need["reason"], 400), "muted")))
        if held_up := stranded_line(need):
            rows.append(styled((held_up, "muted")))
        if not need["task"]:
            rows.append(styled((need["fix"], "accent")))
        rows.append(Text())
    if fleet["needs_more"]:
        rows.append(styled((f"and {fleet['needs_more']:,} more", "muted")))
    return joined(rows) if rows else styled(("Nothing.", "muted"))


def preview(task: Json, now: float) -> Text:
    """Three lines on the task under the cursor."""
    title = styled((f"{task['id']}  ", "accent"), (line(task["title"]), "bold"))
    note = task["question"] or task["reason"] or standing(task, now)
    said = styled(line(" · ".join(filter(None, (note, *task["marks"])))))
    if live := task["running"]:
        about = f"({line(live['source'])})  {line(standing(task, now))}  "
        said = styled((about, "muted"), line(live["step"] or ""))
    accept = styled(("$ ", "muted"), (line(task["accept"]), "muted"))
    return joined([title, styled(toned(badge(task)), " ", said), accept])


def nothing(search: str) -> Text:
    if search:
        return styled((f"No task has “{line(search, 60)}”. Esc clears the filter.", "muted"))
    return styled(
        ("No tasks yet\n\n", "bold"),
        ("A task is a goal, and a command that passes once the goal is met.\n\n", "muted"),
        ('radar task new --goal "Fix the rounding" --accept "pytest"', "accent"),
    )
