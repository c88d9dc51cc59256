"""Records a registry of the newest format, made by real commands, under tests/registry/formats/.

Run `python -m tests.registry.populate` once for each new format. Never change an older file.
"""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.repos import write

FORMATS = Path(__file__).with_name("formats")


def populate(fleet):
    fleet.obedient()
    fleet.agent("limited", "radar note 'Prices are in cents'; kill -KILL $$")
    write(fleet.repo, {"list.toml": '[[task]]\ngoal = "do: touch l"\naccept = "test -f l"\n'})
    write(fleet.repo, {"pinned.sh": "test -f p\n"})
    fleet.new("do: radar note 'Zoë likes ünïcode'; touch a; echo Done", "test -f a")
    fleet.new("do: touch p", "sh pinned.sh", "--with", "pinned.sh", "--after", "T1", "--lock", "db")
    fleet.new("do: echo $RADAR_ATTEMPT >c", "test -f never", "--agent", "doer")
    fleet.new("do: radar ask 'Which rate?'", "test -f d", "--priority", "2")
    fleet.new("do: touch e", "test -f e", "--after", "T3", "--may-change", "tests/*")
    fleet.new("do: touch f", "test -f f")
    fleet.new("do: touch g", "test -f g")
    fleet.radar("task", "import", "list.toml")
    fleet.radar("task", "cancel", "T6", "--reason", "Not wanted")
    fleet.radar("task", "done", "T7", "--override", "--reason", "Done elsewhere")
    fleet.configure(agent_order=["doer"])
    fleet.run(code=3)
    fleet.radar("task", "edit", "T5", "--accept", "test -s e")
    fleet.project(deliver="review")
    fleet.new("do: touch h", "test -f h")
    fleet.run(code=3)
    fleet.new("Be killed", "test -f i", "--agent", "limited")
    fleet.new("do: sleep 600", "test -f j")
    fleet.radar("dispatch", "T11")
    fleet.radar("dispatch", "T10")
    fleet.wait(lambda: fleet.radar("collect") and fleet.state("T10") == "open")
    fleet.radar("stop", "T10")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, contextlib.closing(Fleet(Path(root))) as fleet:
        populate(fleet)
        fleet.sql("UPDATE hosts SET facts = json_set(facts, '$.path', '/usr/bin:/bin')")
        with contextlib.closing(sqlite3.connect(fleet.home / "registry.db")) as db:
            version, application = db.execute(
                "SELECT * FROM pragma_user_version, pragma_application_id"
            ).fetchone()
            marks = [f"PRAGMA user_version = {version};", f"PRAGMA application_id = {application};"]
            dump = "\n".join(["PRAGMA journal_mode = WAL;", *db.iterdump(), *marks, ""])
        with (FORMATS / f"{version}.sql").open("x") as file:
            file.write(dump.replace(root, "/example"))
