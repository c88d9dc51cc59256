"""Untrusted text on its way to a terminal."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from radar_fleet.views.page import Page
from radar_fleet.views.text import last_lines, line, plain, span, spend_line

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
PIECES = [
    "\x1b",
    "[31m",
    "[2J",
    "]0;x\x07",
    "\r",
    "\n",
    "\t",
    "\x9b",
    "\u202e",
    "\udc80",
    "漢字",
    " ",
]
texts = st.lists(st.sampled_from([*PIECES, "word", "é", "🙂", "x" * 50])).map("".join)


@quick
@given(texts | st.text())
def test_no_character_that_a_terminal_obeys_is_left(text):
    left = set(plain(text)) - set("\n\t")
    assert not [c for c in left if unicodedata.category(c) in ("Cc", "Cs") or c == "\u202e"]


def test_a_programs_colours_are_dropped_and_other_escapes_are_shown():
    assert plain("\x1b[31m1 failed\x1b[0m\r\n\x1b[2J") == "1 failed\n␛[2J"


@quick
@given(texts, texts, st.integers(40, 100))
def test_every_part_of_a_page_fits_its_width(first, second, width):
    page = Page(width)
    page.text(first, indent=4, lead=("name ", ""))
    page.quote(second, 6, most=3)
    page.output(first, 3, 4)
    page.table([[("T1", ""), (first, ""), (second, "")], [("T22", ""), (second, ""), ("", "")]], 2)
    assert max(map(cell_len, page.render(colour=False).split("\n"))) <= width


@quick
@given(texts)
def test_wrapping_loses_no_word(text):
    page = Page(40)
    page.text(text)
    assert "".join(page.render(colour=False).split()) == "".join(plain(text).split())


def test_a_command_is_never_cut():
    command = "radar task edit T1" + " --may-change tests/test_prices.py" * 5
    page = Page(40)
    page.command(command)
    assert page.render(colour=False) == f"$ {command}\n"


def test_wide_characters_count_twice():
    assert line("価格を丸める処理", 9) == "価格を丸…"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(-5, "0s"), (0.24, "0.2s"), (59, "59s"), (59.7, "1m"), (3900, "1h 05m"), (300_000, "3d")],
)
def test_spans_are_short(seconds, words):
    assert span(seconds) == words


def test_an_unknown_cost_is_not_shown_as_zero():
    used = {"attempts": 3, "input_tokens": 0, "output_tokens": 0}
    assert spend_line(used | {"cost_usd": None, "unpriced": 3}) == "3 attempts of unknown cost"
    assert (
        spend_line(used | {"cost_usd": 2, "unpriced": 1}) == "$2.00 for 2 attempts, 1 more unpriced"
    )


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a\n\nb\nc\n", ["b", "c"]),
        ("not ok 1 - sums\n  got 3\n# fail 1\n# todo 0\n", ["not ok 1 - sums", "  got 3"]),
        (
            "assertion `a == b` failed\n left: 1\ntest result: FAILED\nerror: test failed\n",
            ["assertion `a == b` failed", " left: 1"],
        ),
    ],
)
def test_an_excerpt_shows_the_cause_and_not_the_totals_after_it(output, shown):
    assert last_lines(output, 2) == shown
