"""Listing and counting tasks by state, project and words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from radar_fleet.model import State, Task
from radar_fleet.registry import tasks
from radar_fleet.registry.database import Reader

STATES = {
    **{state.value: f"(state = '{state}' AND {tasks.UNFINISHED})" for state in State},
    "done": "state = 'done'",
    "landed": "landed NOTNULL",
}
_MATCHES = " OR ".join(f"{field} LIKE ? ESCAPE '!'" for field in ("goal", "accept", "project"))


class TaskFilter(NamedTuple):
    states: Sequence[str] = ()  # keys of STATES
    project: str | None = None
    words: str | None = None  # each must be found

    async def size(self, db: Reader) -> int:
        where, values = self._where()
        return int(await db.value(f"SELECT count(*) FROM tasks WHERE {where}", *values))

    async def page(
        self, db: Reader, limit: int | None, offset: int, after: int, recent: bool
    ) -> list[Task]:
        """By id from `after` on, or with the latest change first."""
        where, values = self._where()
        where += f" AND id > {after:d}" if after else ""
        where += f" ORDER BY {'updated_at DESC, id DESC' if recent else 'id'} LIMIT ? OFFSET ?"
        return await tasks.select(db, where, *values, -1 if limit is None else limit, offset)

    def _where(self) -> tuple[str, list[Any]]:
        terms, values = ["1"], []
        if self.states:
            terms.append(f"({' OR '.join(STATES[state] for state in dict.fromkeys(self.states))})")
        if self.project:
            terms.append("project = ?")
            values.append(self.project)
        for word in (self.words or "").split()[:20]:
            pattern = word[:200].replace("!", "!!").replace("%", "!%").replace("_", "!_")
            terms.append(f"('T' || id = upper(?) OR {_MATCHES})")
            values += [word, *[f"%{pattern}%"] * 3]
        return " AND ".join(terms), values
