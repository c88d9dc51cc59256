"""The timeline as HTML. It has no script and no style attribute, so it passes a strict policy."""

from html import escape
from pathlib import Path

from radar_fleet.views import Json
from radar_fleet.views.text import clock, line, span

TIMELINE_CSS = (Path(__file__).parent / "templates" / "timeline.css").read_text()

ROW = 16  # pixels, as is the next
LANE_MOST = 128
NARROWEST = 0.15  # per cent of the width, as is the next
LABELLED = 4.5

_KEY = {"good": "passed", "bad": "failed", "free": "not charged", "live": "under way"}


def timeline_html(timeline: Json, link: str | None = None) -> str:
    """`link` makes each bar lead somewhere, as in "/tasks/{task}"."""
    if not timeline["lanes"]:
        return '<p class="timeline-empty">No attempt ran in this time.</p>'
    chart = _Chart(timeline, link)
    parts = [chart.axis(), *map(chart.lane, timeline["lanes"]), chart.landings()]
    key = _KEY | ({"sleep": "coordinator asleep"} if timeline["sleeps"] else {})
    words = "".join(f'<span class="timeline-{tone}">{word}</span>' for tone, word in key.items())
    return f'<div class="timeline">{"".join(parts)}<p class="timeline-key">{words}</p></div>'


class _Chart:
    def __init__(self, timeline: Json, link: str | None) -> None:
        self.timeline = timeline
        self.link = link
        self.backdrop = "".join(
            f'<rect class="timeline-sleep" {self.across(sleep)} height="100%"/>'
            for sleep in timeline["sleeps"][:100]
        ) + "".join(
            f'<rect class="timeline-tick" x="{self.x(tick["at"]):.2f}%" width="1" height="100%"/>'
            for tick in timeline["ticks"]
        )

    def x(self, at: float) -> float:
        since, until = self.timeline["since"], self.timeline["until"]
        return float(100 * (at - since) / (until - since))

    def across(self, stretch: Json) -> str:
        left = min(self.x(stretch["start"]), 100 - NARROWEST)
        return f'x="{left:.2f}%" width="{max(self.x(stretch["end"]) - left, NARROWEST):.2f}%"'

    def strip(self, name: str, height: float, inside: str) -> str:
        name = escape(line(name, 60))
        return f'<b>{name}</b><svg width="100%" height="{height:.0f}">{inside}</svg>'

    def axis(self) -> str:
        labels = (
            f'<text class="timeline-time" x="{x:.2f}%" y="12">{tick["label"]}</text>'
            for tick in self.timeline["ticks"]
            if 4 < (x := self.x(tick["at"])) < 96
        )
        return self.strip("", ROW + 2, "".join(labels))

    def lane(self, lane: Json) -> str:
        pitch = min(ROW + 2, LANE_MOST / lane["rows"])
        bars = "".join(self.bar(bar, pitch) for bar in lane["bars"])
        return self.strip(lane["host"], pitch * lane["rows"] + 10, self.backdrop + bars)

    def bar(self, bar: Json, pitch: float) -> str:
        top, took = 6 + bar["row"] * pitch, span(bar["end"] - bar["start"])
        about = f"{bar['task']} {line(bar['title'], 100)}: {line(bar['agent'])}, {bar['outcome']}"
        about += f" (one of {bar['attempts']} attempts)" * (bar["attempts"] > 1)
        shape = (
            f'<rect class="timeline-{bar["tone"]}" {self.across(bar)} y="{top:.1f}" rx="3"'
            f' height="{pitch * ROW / (ROW + 2):.1f}">'
            f"<title>{escape(about)}, {clock(bar['start'])}, {took}</title></rect>"
        )
        left, right = self.x(bar["start"]), self.x(bar["end"])
        if right - left >= LABELLED and pitch > ROW and bar["attempts"] == 1:
            place = f'x="{left:.2f}%" dx="5" y="{top + 12:.0f}"'
            shape += f'<text class="timeline-name" {place}>{bar["task"]}</text>'
        if self.link:
            address = escape(self.link.format(task=bar["task"]))
            return f'<a href="{address}" tabindex="-1">{shape}</a>'
        return shape

    def landings(self) -> str:
        dots = "".join(
            f'<circle class="timeline-good" cx="{self.x(at):.2f}%" cy="12" r="4">'
            f"<title>landed {clock(at)}</title></circle>"
            for at in self.timeline["landings"]
        )
        return self.strip("landings", 24, self.backdrop + dots)
