"""The worker's own `radar`."""

import json
import subprocess

import pytest

from tests.agents.direct import make_run
from tests.agents.stand_ins import outcomes
from tests.support.repos import git


@pytest.fixture
def radar(tmp_path):
    run = make_run(tmp_path, "mine")
    (run.scratch / "inbox").touch()

    def call(*args, stdin=b""):
        done = subprocess.run(["radar", *args], env=run.env, input=stdin, capture_output=True)
        sent = [json.loads(line) for line in (run.scratch / "inbox").read_bytes().splitlines()]
        return done.returncode, done.stderr.decode(errors="replace"), sent

    return call


@pytest.mark.parametrize(
    ("args", "stdin", "text"),
    [
        (["two", "words"], b"", "two words"),
        (["-"], b"\xef\xbb\xbfone\r\ntwo\r\n", "one\ntwo"),
        (["-"], b"caf\xe9", "caf\ufffd"),
        ([b"caf\xe9"], b"", "caf\ufffd"),
        (['$(id) "; --'], b"", '$(id) "; --'),
    ],
)
def test_a_note_is_taken_as_text(radar, args, stdin, text):
    assert radar("note", *args, stdin=stdin) == (0, "", [{"kind": "note", "text": text}])


@pytest.mark.parametrize(("text", "why"), [(" ", "is missing"), ("x" * 16_001, "over the limit")])
def test_an_empty_or_overlong_text_is_refused(radar, text, why):
    code, said, sent = radar("ask", text)
    assert (code, sent) == (2, [])
    assert why in said


def test_a_worker_reads_claims_notes_and_searches_and_may_do_nothing_else(fleet):
    fleet.project()
    fleet.radar("memory", "add", "Invoices are rounded to the nearest cent.")
    fleet.agent(
        "worker",
        """radar task > task.txt; radar search invoices > found.txt
        radar claim 'Totals are right.'; radar note 'The ledger is append-only.'
        for words in 'task edit T1 --accept ls' 'task done T1' stop; do
            radar $words; echo $? >> refusals.txt
        done""",
    )
    fleet.new("Round the invoices.", "test -s found.txt")
    fleet.run()
    told = git(fleet.repo, "show", "main:task.txt")
    assert "Round the invoices." in told
    assert "test -s found.txt" in told
    assert "nearest cent" in git(fleet.repo, "show", "main:found.txt")
    assert git(fleet.repo, "show", "main:refusals.txt").split() == ["1", "1", "1"]
    assert "radar task edit T1 --accept ls" in fleet.events("refused")[0]
    story = fleet.show("T1")
    assert (story["accept"], story["state"]) == ("test -s found.txt", "done")
    assert "Totals are right." in str(story["claims"])
    assert "append-only" in fleet.radar("memory", "search", "--local", "ledger").stdout


def test_a_question_saves_the_tree_frees_the_slot_and_waits_for_the_answer(fleet):
    fleet.configure(hosts={"local": {"slots": 1}})
    fleet.agent(
        "asker",
        """if [ $RADAR_TASK = T2 ]; then touch other.txt
        elif [ -e draft.txt ]; then grep 'Answer:' > answer.txt
        else touch draft.txt; radar ask 'Euros or pounds?'; sleep 600; fi""",
        env={"RADAR_GRACE": "0.2"},
    )
    fleet.new("Price it.", "grep -q Pounds answer.txt")
    fleet.new("Something else.", "test -f other.txt")
    said = fleet.run(code=3).stdout
    assert "Euros or pounds?" in said
    assert "radar task answer T1" in said
    assert (fleet.state("T1"), fleet.state("T2")) == ("blocked", "done")
    fleet.radar("task", "answer", "T1", "Pounds.")
    fleet.run()
    assert outcomes(fleet) == [("asker", "question", 0), ("asker", "passed", 0)]
    assert fleet.state("T1") == "done"


def test_a_worker_can_speak_while_no_coordinator_listens(fleet):
    go, spoke = fleet.root / "go", fleet.root / "spoke"
    wait = f"until [ -e {go} ]; do sleep 0.05; done"
    fleet.agent(
        "late", f"{wait}; radar task > task.txt && radar claim 'Said alone.'; touch {spoke}"
    )
    fleet.new("Speak.", "test -s task.txt")
    fleet.radar("dispatch", "T1")
    go.touch()
    fleet.wait(spoke.exists)
    fleet.run()
    assert "Said alone." in str(fleet.show("T1")["claims"])
