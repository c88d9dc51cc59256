"""The whole loop on a public library: its old release, with the tests of the next one."""

import pytest

from tests.agents import releases
from tests.agents.stand_ins import outcomes
from tests.support.models import call, say, shell
from tests.support.repos import commit, git

SOURCE = "src/cachetools/__init__.py"
ACCEPT = "PYTHONPATH=src python3 -m unittest tests.test_ttl"


@pytest.mark.full
@pytest.mark.isolated("claude", releases.download)
def test_a_false_claim_over_ssh_is_sent_back_and_the_fix_lands_with_its_evidence(crew):
    (model,) = crew.hire("claude", hosts=["build1"])
    base = commit(crew.repo, releases.files(releases.OLD) | releases.files(releases.NEW, "tests/"))
    crew.project(check="PYTHONPATH=src python3 -m unittest discover -s tests -t .")
    fixed = releases.files(releases.NEW)[SOURCE]
    model.script(
        shell("printf '\\nTTLCache.expire returns what it removed.\\n' >> CHANGELOG.rst"),
        say("Done, and all tests pass."),
        call("Read", {"file_path": SOURCE}),
        call("Write", {"file_path": SOURCE, "content": fixed}),
        shell(f"{ACCEPT} && git add -A && git commit -m 'Return the expired items'"),
        say("expire() now returns the expired items."),
    )
    crew.new("TTLCache.expire() must return the expired (key, value) pairs.", ACCEPT)
    crew.run()

    assert outcomes(crew) == [("claude", "red", 1), ("claude", "passed", 0)]
    assert "test_ttl_expire" not in model.heard(1)
    assert "ERROR: test_ttl_expire" in model.heard(2)
    assert "Ran 19 tests" in crew.radar("logs", "T1").stdout.partition("T1.2")[2]

    story, main = crew.show("T1"), crew.main()
    assert (story["state"], story["landed"], story["attempts"]) == ("done", main, 1)
    assert {attempt["host"] for attempt in story["history"]} == {"build1"}
    assert story["claims"][0]["text"] == "Done, and all tests pass."
    records = {(record["purpose"], record["result"]): record for record in story["verifications"]}
    assert records["baseline", "fail"]["commit"] == base
    assert records["candidate", "fail"]["commit"] == story["history"][0]["commit"]
    assert records["post-merge", "pass"]["commit"] == main
    assert "Ran 19 tests" in records["candidate", "pass"]["output"]
    checks = "SELECT result FROM verifications WHERE purpose = 'check' AND commit_id = ?"
    assert crew.sql(checks, main) == [("pass",)]

    assert git(crew.repo, "rev-parse", "main^") == base
    assert git(crew.repo, "diff", "--name-only", base, main).split() == ["CHANGELOG.rst", SOURCE]
    assert (crew.repo / SOURCE).read_text() == fixed
    trailers = f"Radar-Task: T1\nRadar-Record: {records['candidate', 'pass']['id']}"
    assert trailers in git(crew.repo, "log", "-1", "--format=%B")
