"""`radar report`, which `radar run` also prints as it ends."""

from pathlib import Path
from typing import Annotated

from typer import Option

from radar_fleet.cli.common import All, Json, print_json, say
from radar_fleet.cli.screen import printed_page
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.session import Session
from radar_fleet.views import report as view
from radar_fleet.views.documents import report_html, report_markdown
from radar_fleet.views.period import parse_since
from radar_fleet.views.report_page import report_page
from radar_fleet.views.timeline import timeline

LISTED = 50  # items in each list of the text
LISTED_IN_DOCUMENT = 500

_STDOUT = Path("-")


async def print_report(
    session: Session, since: float | None, as_json: bool, everything: bool = False
) -> bool:
    """Returns whether work waits for the user."""
    limit = None if everything or as_json else LISTED
    found = await view.report(session, since, limit)
    if as_json:
        print_json(found)
    else:
        with printed_page() as page:
            report_page(page, found, limit)
    return bool(found["waits"])


async def report(
    session: Session,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="12h, 22:00, a date or all. By default, the last day."),
    ] = None,
    everything: All = False,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write one self-contained page, with a timeline.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what needs you, what landed and on what evidence, and what the night cost.

    Example:
      radar report --since 22:00 --html night.html
    """
    printed = {"--json": as_json, "--markdown": markdown, "--html -": html == _STDOUT}
    if len(chosen := [name for name, given in printed.items() if given]) > 1:
        raise UsageError(f"{chosen[0]} and {chosen[1]} would both be printed.", "Choose one.")
    start = None if since is None else parse_since(since)
    if html or markdown:
        found = await view.report(session, start, None if everything else LISTED_IN_DOCUMENT)
        if html:
            _write(html, report_html(found, await timeline(session.registry, found["since"])))
        if markdown:
            print(report_markdown(found), end="")
        elif html != _STDOUT and not as_json:
            say(f"{found['headline']}. The report is in {html}.")
    if as_json or not (html or markdown):
        await print_report(session, start, as_json, everything)


def _write(path: Path, page: str) -> None:
    if path == _STDOUT:
        print(page, end="")
        return
    try:
        path.expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise RadarError(f"Cannot write {path}: {error.strerror}.", "Name another file.") from None
