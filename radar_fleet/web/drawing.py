"""The board's timeline, which is too dear to draw again for each refresh of a long night."""

import time
from typing import NamedTuple

from markupsafe import Markup

from radar_fleet.registry import events
from radar_fleet.session import Session
from radar_fleet.views.chart import timeline_html
from radar_fleet.views.period import default_since
from radar_fleet.views.timeline import timeline

_UNSEEN = 1 / 200  # of the chart's width: how far running bars may fall behind


class Drawing(NamedTuple):
    html: Markup = Markup()  # empty if no attempt has run
    since: float = 0
    last_event: int | None = None
    good_until: float = 0


async def redrawn(old: Drawing, session: Session, link: str) -> Drawing:
    """`old`, unless something has happened since or its bars have visibly grown."""
    db = session.registry
    now, last_event = time.time(), await events.last_id(db)
    if last_event == old.last_event and now < old.good_until:
        return old
    night = await timeline(db, await default_since(db), now)
    html = Markup(timeline_html(night, link) if night["lanes"] else "")
    return Drawing(html, night["since"], last_event, now + (now - night["since"]) * _UNSEEN)
