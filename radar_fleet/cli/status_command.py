"""`radar status`."""

from radar_fleet.cli.common import All, Json, print_json
from radar_fleet.cli.screen import printed_page
from radar_fleet.session import Session
from radar_fleet.views import status as view
from radar_fleet.views.status_page import status_page

NEEDS = 4
ROWS = 10
NEEDS_IN_JSON = 20


async def status(session: Session, everything: All = False, as_json: Json = False) -> None:
    """Show progress, what waits for you, running attempts, hosts and spend.

    Example:
      radar status
    """
    found = await view.status(session, None if everything else NEEDS_IN_JSON if as_json else NEEDS)
    if as_json:
        print_json(found)
    else:
        with printed_page() as page:
            status_page(page, found, None if everything else ROWS)
