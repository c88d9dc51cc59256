"""Files that would cost a parser dearly are refused, with the limit named."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radar_fleet.config.bounded import parse_json, parse_toml
from tests.support.repos import write

DIGITS, LEVELS, PARTS = "100 digits", "64 levels", "64 parts"
TOML = {
    "decimal": ("a = " + "9" * 5000, DIGITS),
    "hexadecimal": ("a = [0x" + "f" * 5000 + "]", DIGITS),
    "key": ("a." * 200_000 + "a = 1", PARTS),
    "quoted key": ('"a,=" . ' * 100_000 + "a = 1", PARTS),
    "header": ("[" + "a." * 200_000 + "a]", PARTS),
    "arrays": ("a = " + "[" * 100_000, LEVELS),
    "tables": ("a = " + "{a = " * 100_000, LEVELS),
}
JSON = {
    "number": ('[{"id": -' + "9" * 5000 + "}]", DIGITS),
    "arrays": ('[{"name": "a", "steps": ' + "[" * 900 + "]" * 900 + "}]", LEVELS),
}
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
YAML = {
    "decimal": ("a: " + "9" * 5000, DIGITS),
    "hexadecimal": ("a: 0x" + "f" * 5000, DIGITS),
    "lists": ("a: " + "[" * 3000 + "]" * 3000, LEVELS),
    "chain": ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), LEVELS),
    "aliases": (ALIASES + "hooks:\n  pre_tool_call: *a12", "100,000 values"),
}


@pytest.mark.parametrize("case", TOML)
def test_in_toml(case):
    with pytest.raises(ValueError, match=TOML[case][1]):
        parse_toml(TOML[case][0])


@pytest.mark.parametrize(
    ("file", "command", "case"),
    [
        ("radar/config.toml", "status", TOML["key"]),
        ("radar/config.toml", "status", ("verify_slots = " + "9" * 30, "1,000,000,000,000,000")),
        (
            "radar/config.toml",
            "status",
            (f"lease = '{'9' * 400}d'", "1,000,000,000,000,000 seconds"),
        ),
        ("shop/list.toml", "task import list.toml", TOML["header"]),
        *(("shop/list.json", "task import list.json", case) for case in JSON.values()),
        ("user/.codex/config.toml", "setup codex --yes", TOML["key"]),
        ("user/.claude.json", "setup claude --yes", JSON["arrays"]),
        *(("user/.hermes/config.yaml", "setup hermes --yes", case) for case in YAML.values()),
    ],
    ids=lambda value: value if isinstance(value, str) else value[1],
)
def test_in_each_file_that_radar_reads(fleet, file, command, case):
    text, limit = case
    write(fleet.root, {file: text})
    error = fleet.radar(*command.split(), code=1).stderr
    assert f"over the limit of {limit}" in error
    assert str(fleet.root / file) in error
    assert (fleet.root / file).read_text() == text


def test_a_note_over_a_limit_hides_no_other(fleet):
    notes = {"deep.md": f"---\n{YAML['lists'][0]}\n---\nText", "good.mD": "Round half up"}
    write(fleet.home / "memory", notes)
    listed = fleet.radar("memory", "list")
    assert "Round half up" in listed.stdout
    assert f"over the limit of {LEVELS}" in listed.stderr


PIECES = ["[" * 70, "." * 70, "= " + "9" * 110, '"', "'", '"""', "'''", "\\", "#", "\n", " "]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_what_is_in_strings_and_comments_does_not_count(text):
    assert parse_json(json.dumps({text: [text]})) == {text: [text]}
    for quote in ('"', "'", '"""', "'''"):
        toml = f"a = {quote}{text}{quote} # {PIECES[0]}'\nb = {json.dumps(text)}\n"
        try:
            wanted = tomllib.loads(toml)
        except ValueError:
            continue
        assert parse_toml(toml) == wanted
