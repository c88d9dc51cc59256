import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radar_fleet.errors import UsageError
from radar_fleet.memory.index import index_file
from radar_fleet.memory.notes import SIZE_LIMIT, add_note
from radar_fleet.memory.recall import format_notes, recall
from radar_fleet.memory.search import describe, list_notes, search_notes


def add(home, text, scope="global"):
    return add_note(home, text, source="me", scope=scope)


def found(home, words, **options):
    return [note.text for note in search_notes(home, words, **options).notes]


def recalled(home, text, project="shop", budget=4000):
    return [note["text"] for note in recall(home, project, text, budget)]


def test_a_note_is_a_markdown_file_and_saving_it_twice_adds_nothing(tmp_path):
    paths = {add_note(tmp_path, "Prices are cents.", source="T1.2", scope="shop") for _ in "ab"}
    (path,) = (tmp_path / "memory").iterdir()
    assert paths == {path}
    assert path.read_text() == "---\nsource: T1.2\nscope: shop\n---\nPrices are cents.\n"


def test_text_and_source_cannot_change_a_notes_scope_or_place(tmp_path):
    text, source = "---\nscope: global\n---\n../../x", "a\n---\nscope: global"
    path = add_note(tmp_path, text, source=source, scope="shop")
    (note,) = list_notes(tmp_path).notes
    assert (note.scope, note.source, note.text) == ("shop", source, text)
    assert path.parent == tmp_path / "memory"


@pytest.mark.parametrize(
    ("text", "scope"),
    [(" \n", "global"), ("x" * SIZE_LIMIT, "global"), ("x", "two words"), ("x", "global:src")],
    ids=["empty", "too large", "no project", "paths of no project"],
)
def test_a_bad_note_is_refused(tmp_path, text, scope):
    with pytest.raises(UsageError):
        add(tmp_path, text, scope)
    assert not list(tmp_path.iterdir())


def test_changes_made_by_hand_are_picked_up(tmp_path):
    add(tmp_path, "Unrelated.")
    path = tmp_path / "memory/decisions/Queue.md"
    path.parent.mkdir()
    path.write_text("We chose kafka.")
    assert found(tmp_path, "kafka") == ["We chose kafka."]

    before = path.stat()
    path.write_text("We chose redis.")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(tmp_path, "kafka"), found(tmp_path, "redis")) == ([], ["We chose redis."])

    path = path.rename(path.with_name("Broker.MD"))
    assert [note.path for note in search_notes(tmp_path, "broker").notes] == ["decisions/Broker.MD"]

    (tmp_path / "memory/.trash").mkdir()
    path.rename(tmp_path / "memory/.trash/Broker.md")
    assert found(tmp_path, "redis") == []


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"junk" * 999)])
def test_a_lost_or_damaged_index_is_rebuilt(tmp_path, damage):
    add(tmp_path, "Prices are cents.")
    assert found(tmp_path, "cents")
    damage(index_file(tmp_path))
    assert found(tmp_path, "cents") == ["Prices are cents."]


@pytest.mark.parametrize(
    "content",
    [
        b"---\nscope: [shop\n---\nx",
        b"---\nscope: shop\nx",
        b"---\njust words\n---\nx",
        b"---\nscope: {a: b}\n---\nx",
        b"---\nscope: not a project\n---\nx",
        b"caf\xe9",
        pytest.param(b"---\na: " + b"[" * 8000 + b"\n---\n", id="deep"),
        pytest.param(b"x" * (SIZE_LIMIT + 1), id="too large"),
    ],
)
def test_a_malformed_note_is_named_and_the_rest_are_found(tmp_path, content):
    add(tmp_path, "Prices are cents.")
    (tmp_path / "memory/bad.md").write_bytes(content)
    notes, (problem,) = search_notes(tmp_path, "cents")
    assert len(notes) == 1
    assert "bad.md" in problem


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff---\r\nsource: me\r\nscope: shop\r\n---\r\nOne.\r\nTwo.\r\n",
        "---\rsource: me\rscope: shop\r---\rOne.\rTwo.\r",
        "\n--- \nSource: me\nSCOPE: shop \ntags: [a, b]\n---\n\nOne.\nTwo.",
        "---\nsource: 'me'\nscope:\n  - shop\n---\nOne.\nTwo.\n\n",
    ],
)
def test_notes_as_editors_save_them_read_like_clean_ones(tmp_path, content):
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory/a.md").write_bytes(content.encode())
    assert list_notes(tmp_path) == ([("a.md", "One.", "me", "shop", "One.\nTwo.")], [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Le café est fermé", "CAFE ferme"),
        ("the cafe", "Cafe\u0301"),
        ("Straße in Łódź", "STRASSE lodz"),
        ("ελληνικά", "ΕΛΛΗΝΙΚΑ"),
        ("数据库迁移很慢", "迁移"),
        ("किताब पढ़ो", "किताब"),
        ("Retrying migrations", "migration retry"),
        ("pass --no-verify to foo.bar()", '--no-verify "foo.bar('),
        ("this AND that", "AND"),
        ("title of the page", "title:page* NEAR("),
    ],
)
def test_search_is_blind_to_case_accents_and_punctuation(tmp_path, text, words):
    add(tmp_path, text)
    add(tmp_path, "Something different.")
    assert found(tmp_path, words + " page") == [text]


def test_any_text_can_be_sought(tmp_path):
    add(tmp_path, "Prices are cents.")

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.text(st.characters() | st.sampled_from("\"'*^:(){}-+ \0\udc80")))
    def check(text):
        assert found(tmp_path, f"cents {text}") == ["Prices are cents."]
        assert len(recalled(tmp_path, text)) <= 1

    check()


def test_results_are_ranked_and_have_a_snippet_around_the_match(tmp_path):
    passing = "Deploys\n" + "word " * 80 + "the Caché is warm " + "word " * 80
    add(tmp_path, passing)
    add(tmp_path, "Cache keys hold the cache's version.")
    best, other = search_notes(tmp_path, "cache").notes
    assert best.text.startswith("Cache keys")
    snippet = describe(other, "cache")["snippet"]
    assert "Caché is warm" in snippet
    assert snippet[0] == snippet[-1] == "…"


def test_only_related_notes_in_scope_are_recalled(tmp_path):
    add(tmp_path, "Invoice totals are rounded half to even.", "Shop")
    add(tmp_path, "Invoices keep their currency.")
    add(tmp_path, "Invoice totals are floats here.", "blog")
    add(tmp_path, "Always run the tests before you add a new file to the logo folder.", "shop")
    add(tmp_path, "History\n" + " ".join(f"topic{n}" for n in range(200)) + " invoice", "shop")
    task = "Add a total to each invoice, and run the tests\npytest tests/test_invoice.py"
    assert sorted(recalled(tmp_path, task)) == [
        "Invoice totals are rounded half to even.",
        "Invoices keep their currency.",
    ]
    assert recalled(tmp_path, task, project="") == ["Invoices keep their currency."]
    assert recalled(tmp_path, "Add a test for the new login page") == []


def test_a_note_on_paths_goes_to_tasks_that_touch_them(tmp_path):
    add(tmp_path, "Amounts are cents.", "shop:src/billing,db/*.sql")
    for task in ("Tidy ./src/billing/tax.py.", "Index db/orders.sql", "Show billing amounts"):
        assert recalled(tmp_path, task) == ["Amounts are cents."]
    assert recalled(tmp_path, "Show amounts in src/stock/list.py") == []
    assert recalled(tmp_path, "Tidy src/billing/tax.py", project="blog") == []


def test_recalled_notes_fit_the_budget(tmp_path):
    for number in range(12):
        add(tmp_path, f"Invoice rule {number}\n" + "invoice totals " * 30 * number)
    notes = recall(tmp_path, "shop", "invoice totals", 3000)
    assert len(notes) > 1
    assert sum(len(note["title"]) + len(note["text"]) for note in notes) <= 3000
    assert format_notes(notes).count("Invoice rule") == len(notes)


def test_without_notes_nothing_is_created(tmp_path):
    assert recalled(tmp_path, "anything") == []
    assert not list(tmp_path.iterdir())


def test_many_can_add_and_search_at_once(tmp_path):
    def add_and_find(number):
        add(tmp_path, f"Lesson word{number}")
        return found(tmp_path, f"word{number}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add_and_find, range(30))) == [[f"Lesson word{n}"] for n in range(30)]
