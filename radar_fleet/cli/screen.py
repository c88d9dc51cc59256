"""Standard output as a place for pages: how wide it is, and whether it takes colour."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from radar_fleet.views.page import Page


def is_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def has_colour() -> bool:
    return not os.environ.get("NO_COLOR") and (is_terminal() or bool(os.environ.get("FORCE_COLOR")))


def new_page() -> Page:
    """As wide as COLUMNS says or the terminal is. In a pipe, lines stay whole."""
    return Page(shutil.get_terminal_size((80 if sys.stdout.isatty() else 0, 0)).columns or None)


def print_page(page: Page) -> None:
    print(page.render(has_colour()), end="", flush=True)


@contextmanager
def printed_page() -> Iterator[Page]:
    yield (page := new_page())
    print_page(page)
