"""`radar doctor`."""

import itertools
import sys
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from radar_fleet.cli.common import Json, emit, warn
from radar_fleet.operations.doctor.laptop_checks import Finding
from radar_fleet.session import Session
from radar_fleet.views.text import count


async def doctor(
    session: Session,
    project: Annotated[
        str | None, Option(metavar="P", help="Also run its setup and check, on each host and here.")
    ] = None,
    host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Check this host, not all of them.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Find what would spoil the night, here and on every host. Exits 1 if a check fails.

    Example:
      radar doctor --project shop
    """
    from radar_fleet.operations.doctor.all_checks import check_everything  # slow to load

    if project and sys.stderr.isatty():
        warn(f"Running the setup and check of {project}, here and then on each host...")
    findings = await check_everything(session, project, host or [])
    failures = sum(finding.level == "fail" for finding in findings)
    warnings = sum(finding.level == "warn" for finding in findings)
    verdict = f"{count(failures, 'problem')} to fix" if failures else "Ready"
    verdict += f", with {count(warnings, 'warning')}." if warnings else "."
    data = {"ok": not failures, "findings": [finding._asdict() for finding in findings]}
    emit(data, as_json, f"{listed(findings)}\n\n{verdict}")
    return 1 if failures else 0


def listed(findings: Sequence[Finding]) -> str:
    width = max((len(finding.check) for finding in findings), default=0)
    margin = "\n" + " " * (width + 10)
    lines = []
    for subject, group in itertools.groupby(findings, lambda finding: finding.subject):
        lines.append(subject)
        for _, check, level, text, fix in group:
            said = margin.join([*text.splitlines(), *([f"-> {fix}"] if fix else [])])
            lines.append(f"  {'FAIL' if level == 'fail' else level:4}  {check:{width}}  {said}")
    return "\n".join(lines)
