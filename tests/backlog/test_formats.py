"""Reading lists, and writing state back into them."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radar_fleet.backlog import writing
from radar_fleet.backlog.document import ITEM_LIMIT, SIZE_LIMIT
from radar_fleet.backlog.items import read_list
from radar_fleet.backlog.writing import Progress, write_progress
from radar_fleet.errors import RadarError

SHAPES = {
    "agentum.json": {
        "features": [
            {"id": "cart", "name": "Cart", "state": "done"},
            {"id": "tax", "name": "Tax", "description": "Add VAT", "state": "ready_to_test"},
        ]
    },
    "anthropic.json": [
        {"category": "functional", "description": "Cart", "steps": ["Open it"], "passes": True},
        {"category": "style", "description": "Tax", "steps": []},
    ],
    "ralph.json": {
        "project": "Shop",
        "userStories": [
            {"id": "S2", "title": "Tax", "priority": 2, "passes": False, "notes": ""},
            {"id": "S1", "title": "Cart", "priority": 1, "passes": True},
        ],
    },
    "dependencies.json": {
        "stories": [
            {"id": 2, "title": "Tax", "depends_on": [1], "status": "failing"},
            {"id": 1, "title": "Cart", "status": "passing"},
        ]
    },
    "flags.json": [
        {"description": "Cart", "started": True, "complete": True},
        {"description": "Tax", "started": False, "complete": False},
    ],
}
TOML = """\
# The shop
[[task]]
id = "cart"
goal = "Cart"
state = "done"

# Next
[[task]]  # hard
goal = '''Tax
# not a comment'''

# The end
"""
TEXTS = {name: json.dumps(data, indent=2) for name, data in SHAPES.items()} | {"own.toml": TOML}


def save(tmp_path, data, name="list.json"):
    path = tmp_path / name
    path.write_bytes((data if isinstance(data, str) else json.dumps(data)).encode())
    return path


def as_on_windows(text):
    for state in ("done", "ready_to_test", "failing", "passing"):
        text = text.replace(f'"{state}"', f'"{state.upper()}"')
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("name", TEXTS)
def test_each_shape_reads_the_same_however_it_was_saved(tmp_path, name):
    clean = read_list(save(tmp_path, TEXTS[name], name))
    cart, tax = clean.items
    assert (cart.goal[:4], cart.done, cart.after) == ("Cart", True, ())
    assert (tax.goal[:3], tax.done, tax.after) == ("Tax", False, (cart.key,))
    assert clean.problems == []
    assert read_list(save(tmp_path, as_on_windows(TEXTS[name]), name)) == clean


@pytest.mark.parametrize("style", [str, as_on_windows])
@pytest.mark.parametrize("name", TEXTS)
def test_written_states_read_back_and_the_files_style_is_kept(tmp_path, name, style):
    text = style(TEXTS[name])
    path = save(tmp_path, text, name)
    cart, tax = read_list(path).items
    write_progress(path, {cart.key: Progress("pending"), tax.key: Progress("done")})
    assert read_list(path).items == [cart._replace(done=False), tax._replace(done=True)]
    written = path.read_bytes().decode()
    assert written[0] == text[0]
    assert written.count("\r") == (written.count("\n") if "\r" in text else 0)
    assert written.count("#") == text.count("#")


def test_accents_are_the_same_item_however_they_are_encoded(tmp_path):
    whole, split = (read_list(save(tmp_path, [{"name": n}])) for n in ("Caf\xe9", "Cafe\u0301"))
    assert whole == split


def test_a_state_goes_in_its_own_toml_table(tmp_path):
    path = save(tmp_path, TOML, "own.toml")
    write_progress(path, {read_list(path).items[1].key: Progress("coding")})
    assert path.read_text() == TOML.replace("'''\n\n", "'''\nstate = \"coding\"\n\n")


@pytest.mark.parametrize(
    "text",
    [
        'task = [{id = "a", goal = "A"}]\n',
        '[[task]]\nid = "a"\ngoal = """\n[[task]]\n"""',
        '[[task]]\nid = "a"\ngoal = "A"',
    ],
)
def test_any_way_of_writing_toml_tables_takes_a_state(tmp_path, text):
    path = save(tmp_path, text, "own.toml")
    write_progress(path, {"a": Progress("done")})
    assert tomllib.loads(path.read_text())["task"] == [
        tomllib.loads(text)["task"][0] | {"state": "done"}
    ]


def test_writing_changes_no_byte_but_the_state(tmp_path):
    values = st.recursive(
        st.none() | st.text() | st.floats(allow_nan=False) | st.just({"state": "pending ]}"}),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
        max_leaves=4,
    )

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(values, st.sampled_from([None, 0, 3, "\t"]), st.booleans())
    def check(extra, indent, escapes):
        def text(state):
            item = {"x": extra, "id": "a", "state": state, "name": "A", "y": extra}
            data = {"x": extra, "features": [item | {"id": "b", "state": "pending"}, item]}
            return json.dumps(data, indent=indent, ensure_ascii=escapes)

        path = save(tmp_path, text("pending"))
        write_progress(path, {"a": Progress("coding")})
        assert path.read_bytes().decode() == text("coding")

    check()


def test_an_edit_saved_during_a_write_is_kept(tmp_path, monkeypatch):
    path = save(tmp_path, [{"id": "a", "name": "A", "passes": False}])
    edited = [{"id": "new", "name": "New"}, {"id": "a", "name": "A", "passes": False}]
    replace = writing.replace_file

    def save_first(*args, **options):
        monkeypatch.undo()
        save(tmp_path, edited)
        return replace(*args, **options)

    monkeypatch.setattr(writing, "replace_file", save_first)
    write_progress(path, {"a": Progress("done")})
    assert json.loads(path.read_text()) == [edited[0], edited[1] | {"passes": True}]


def test_prose_goes_in_the_goal_and_is_never_a_command(tmp_path):
    item = {"title": "Tax", "acceptanceCriteria": ["rm -r x"], "verify": "make check", "test": "ls"}
    (read,) = read_list(save(tmp_path, [item])).items
    assert read.accept is None
    assert "rm -r x" in read.goal


def test_an_item_waits_for_earlier_work_even_across_a_done_item(tmp_path):
    items = [{"id": name, "name": name, "passes": name == "b"} for name in "abc"]
    path = save(tmp_path, items)
    assert read_list(path).items[2].after == ("a", "b")
    assert not any(item.after for item in read_list(path, parallel=True).items)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not valid JSON"),
        ('[{"name": "A"},]', "line 1"),
        ('{"features": []}', "no items"),
        ('["a"]', "not objects"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        pytest.param(" " * (SIZE_LIMIT + 1), "over the limit", id="large"),
        pytest.param(json.dumps([{}] * (ITEM_LIMIT + 1)), "over the limit", id="long"),
    ],
)
def test_a_file_that_is_no_list_is_refused(tmp_path, text, said):
    with pytest.raises(RadarError, match=said):
        read_list(save(tmp_path, text))
