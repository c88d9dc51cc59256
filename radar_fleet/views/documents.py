"""The report as Markdown, and as one HTML page that needs nothing else."""

import re
import time
from pathlib import Path

import jinja2

from radar_fleet.views import Json, text
from radar_fleet.views.chart import timeline_html
from radar_fleet.views.needs import stranded_line
from radar_fleet.views.page import COLOURS

_TEMPLATES = Path(__file__).with_name("templates")
_TEXT_FILTERS = "line plain span money size_line spend_line budget_line counts_line"

# What Markdown, or a forge that renders it, would read as markup, a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]|(?<=www)\.|:(?=//|\w+:)", re.I)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u2060"})


def _words(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.line(str(value))).translate(_ENTITIES)


def _fence(code: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", code)), default=0))


def _code(value: str) -> str:
    """For a cell of a table."""
    code = text.line(value, 200)
    # A table reads its bars before it reads code, and a backslash before one would undo ours.
    if "\\|" in code:
        return _words(code)
    fence, pad = _fence(code, 1), " " * ("`" in code)
    return fence + pad + code.replace("|", "\\|") + pad + fence


def _block(value: str) -> str:
    code = text.plain(value)
    return f"{_fence(code, 3)}\n{code}\n{_fence(code, 3)}"


def _render(name: str, report: Json, **more: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        {name: getattr(text, name) for name in _TEXT_FILTERS.split()},
        stranded_line=stranded_line,
        words=_words,
        code=_code,
        block=_block,
        tail=lambda output: "\n".join(text.last_lines(output, 12)),
        date=lambda at: time.strftime("%a %d %b %Y %H:%M", time.localtime(at)),
    )
    return environment.get_template(name).render(report, **more)


def report_markdown(report: Json) -> str:
    return _render("report.md", report)


def report_html(report: Json, timeline: Json) -> str:
    return _render("report.html", report, chart=timeline_html(timeline), colours=COLOURS)
