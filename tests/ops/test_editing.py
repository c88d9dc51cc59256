"""Commands change the configuration file without disturbing what the user wrote."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from radar_fleet.config import load_config
from radar_fleet.config.editing import edit_config, remove_entry, set_entry
from radar_fleet.errors import RadarError

WRITTEN = '# My fleet\nlease = "5m"  # short\n\n[hosts.one]\nslots = 2  # it is small\n'


def add(home, name, **values):
    with edit_config(home) as document:
        set_entry(document, "hosts", name, values)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_comments_and_line_ends_are_kept(tmp_path, line_end, encoding):
    file = tmp_path / "config.toml"
    file.write_bytes(WRITTEN.replace("\n", line_end).encode(encoding))
    add(tmp_path, "two", ssh="me@two", path=None)
    add(tmp_path, "one", slots=3)
    expected = WRITTEN.replace("= 2", "= 3") + '\n[hosts.two]\nssh = "me@two"\n'
    assert file.read_bytes().decode() == expected.replace("\n", line_end)


@pytest.mark.parametrize(
    "written",
    [
        "",
        "hosts = { one = { slots = 2 } }",
        'hosts.one.slots = 2\nlease = "5m"',
        "[hosts]\none = { slots = 2 }",
        '[hosts.one]\n[agents.a]\ncommand = "a"\n[hosts.other]\n',
    ],
)
def test_an_entry_joins_any_way_of_writing_its_section(tmp_path, written):
    (tmp_path / "config.toml").write_text(written)
    before = load_config(tmp_path)
    add(tmp_path, "db.example.org", slots=7)
    after = load_config(tmp_path)
    assert after.hosts["db.example.org"].slots == 7
    assert after.hosts.get("one") == before.hosts.get("one")
    assert (after.lease, after.agents) == (before.lease, before.agents)


@pytest.mark.parametrize(
    ("written", "slots", "message"),
    [
        (WRITTEN, 0, "That change would break"),
        ("leese = 1\n", 1, "has settings that cannot be used"),
        ("[hosts\n", 1, "is not valid TOML"),
        ("hosts = 3\n", 1, "must be a table"),
    ],
)
def test_an_unusable_result_is_not_saved(tmp_path, written, slots, message):
    (tmp_path / "config.toml").write_text(written)
    with pytest.raises(RadarError, match=message):
        add(tmp_path, "two", slots=slots)
    assert (tmp_path / "config.toml").read_text() == written


def test_edits_made_at_once_are_all_kept_and_private(tmp_path):
    home = tmp_path / "home"
    names = [f"host{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: add(home, name, slots=1), names))
    assert sorted(load_config(home).hosts) == names
    assert not (home.stat().st_mode | (home / "config.toml").stat().st_mode) & 0o077


@pytest.mark.parametrize(
    "entry",
    [
        "[hosts.old]  # the small one\nslots = 1\n",
        "[hosts.old]\n",
        "[hosts]\nold = { slots = 1 }\n",
        "[hosts]\nold.slots = 1\nold.drain = true\n",
    ],
)
def test_removing_an_entry_keeps_the_comments_about_the_next(tmp_path, entry):
    rest = "\n# Ask before you reboot it.\n[hosts.new]\nslots = 2\n"
    (tmp_path / "config.toml").write_text(entry + rest)
    with edit_config(tmp_path) as document:
        remove_entry(document, "hosts", "old")
    assert list(load_config(tmp_path).hosts) == ["new"]
    assert (tmp_path / "config.toml").read_text().endswith(rest)
