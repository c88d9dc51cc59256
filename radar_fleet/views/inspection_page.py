"""A recovery record as a page. What was not seen is said to be unknown."""

from radar_fleet.views import Json
from radar_fleet.views.page import Page, coloured
from radar_fleet.views.text import amount, span, worker_line

PROCESSES = 15
OUTPUT_LINES = 10


def inspection_page(page: Page, record: Json) -> None:
    evidence, queue = record["evidence"], record["queue"]
    page.row((record["attempt"], "bold"), (worker_line(record), ""), coloured(record["verdict"]))
    quiet, cpu = evidence.get("quiet"), evidence.get("cpu_percent")
    facts = {
        "source": record["source"],
        "process": record["endpoint"],
        "last progress": None if quiet is None else f"{span(quiet)} ago",
        "open tool call": evidence.get("open_tool"),
        "CPU": None if cpu is None else f"{cpu:g}%",
        "events not collected": queue["behind"],
    }
    rows = [[(name, "dim"), ("unknown" if v is None else str(v), "")] for name, v in facts.items()]
    page.table(rows, indent=2)
    if processes := evidence.get("processes"):
        page.heading("Processes", f"{evidence['process_count']:,} in all")
        page.table(_process_rows(processes), indent=2)
    if writes := evidence.get("recent_writes"):
        page.heading("Recent writes")
        page.table([[(f"{span(w['age'])} ago", "dim"), (w["path"], "")] for w in writes], indent=2)
    if output := evidence.get("last_output"):
        page.heading("Last output")
        page.output(output, OUTPUT_LINES, indent=2)
    page.gap()
    page.text(record["next_action"])


def _process_rows(processes: list[Json]) -> list[list[tuple[str, str]]]:
    children: dict[int, list[Json]] = {}
    for process in processes:
        children.setdefault(process["parent"], []).append(process)
    known = {process["pid"] for process in processes}
    ahead = [(0, process) for process in processes if process["parent"] not in known]
    rows: list[list[tuple[str, str]]] = []
    while ahead and len(rows) < PROCESSES:
        depth, process = ahead.pop(0)
        ahead[:0] = [(depth + 1, child) for child in children.get(process["pid"], ())]
        cells = (process["pid"], process["status"], f"{process['cpu_percent']:g}%")
        command = "· " * depth + process["command"]
        rows.append(
            [*((str(c), "dim") for c in (*cells, amount(process["memory"]))), (command, "")]
        )
    return rows
