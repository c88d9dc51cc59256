"""A registry of every format that has existed opens whole."""

import contextlib
import shutil
import sqlite3

import pytest

from radar_fleet.registry import schema
from radar_fleet.registry.database import open_registry
from tests.registry.populate import FORMATS

NEWEST = len(list(schema.MIGRATIONS.glob("*.sql")))


def restore(version, home):
    with contextlib.closing(sqlite3.connect(home / "registry.db")) as db:
        db.executescript((FORMATS / f"{version}.sql").read_text())


def contents(fleet, columns):
    return {
        table: sorted(fleet.sql(f"SELECT {', '.join(names)} FROM {table}"), key=repr)
        for table, names in columns.items()
    }


def columns_of(fleet):
    tables = [name for (name,) in fleet.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    query = "SELECT name FROM pragma_table_info(?)"
    return {table: [name for (name,) in fleet.sql(query, table)] for table in tables}


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_stored_registry_opens_whole(fleet, version):
    fleet.radar("status")
    definitions = "SELECT name, sql FROM sqlite_master ORDER BY name"
    fresh = fleet.sql(definitions)
    (fleet.home / "registry.db").unlink()
    restore(version, fleet.home)
    columns = columns_of(fleet)
    # What a task waits for is compared as the user reads it, since formats store that differently.
    worded = ("reason", "fix", "question")
    said = (
        fleet.sql("SELECT reason, fix, question FROM tasks ORDER BY id") if version == 1 else None
    )
    columns["tasks"] = [name for name in columns["tasks"] if version > 1 or name not in worded]
    before = contents(fleet, columns)

    states = [task["state"] for task in fleet.json("task", "list")]

    assert states[:6] == ["done", "done", "blocked", "blocked", "open", "cancelled"]
    assert states[6:] == ["done", "done", "verified", "parked", "working"]
    assert [entry["outcome"] for entry in fleet.show("T3")["history"]] == ["red"] * 6
    assert "Which rate?" in fleet.radar("report", "--since", "all").stdout
    assert contents(fleet, columns) == before
    listed = fleet.json("task", "list")
    kinds = [task["hold"]["kind"] for task in listed if task["hold"]]
    assert kinds == ["attempts_used", "question", "review", "stopped"]
    for task, (reason, fix, question) in zip(listed, said or (), strict=bool(said)):
        assert task["question"] == question and (task["fix"] or "").startswith(fix or "")
        assert reason in (None, task["reason"])
    assert fleet.sql(definitions) == fresh, "A released migration was changed. Add a new one."
    assert fleet.sql("PRAGMA foreign_key_check") == []
    assert fleet.new("A new goal", "test -f new") == "T12"


@pytest.mark.anyio
@pytest.mark.parametrize("breaks", [False, True])
async def test_a_migration_is_backed_up_and_all_or_nothing(fleet, tmp_path, monkeypatch, breaks):
    restore(NEWEST, fleet.home)
    later = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    script = "ALTER TABLE tasks ADD COLUMN colour TEXT;" + "SELECT nothing;" * breaks
    (later / "999_later.sql").write_text(script)
    monkeypatch.setattr(schema, "MIGRATIONS", later)

    with pytest.raises(Exception, match="Cannot use") if breaks else contextlib.nullcontext():
        async with open_registry(fleet.home):
            pass

    assert ("colour" in columns_of(fleet)["tasks"]) != breaks
    assert fleet.sql("PRAGMA user_version") == [(NEWEST + (not breaks),)]
    (backup,) = schema.backups(fleet.home / "registry.db")
    with contextlib.closing(sqlite3.connect(backup)) as db:
        assert db.execute("SELECT count(*) FROM tasks").fetchone() == (11,)
