"""`radar demo`."""

import re

from tests.support.repos import write


def test_the_demo_tells_its_four_stories_and_leaves_nothing(fleet):
    (scratch := fleet.root / "scratch").mkdir()
    fleet.env["TMPDIR"] = str(scratch)

    shown = fleet.radar("demo").stdout

    assert "scripts, not models" in shown
    assert "3 of 4 landed" in shown
    assert re.search(r"T2 +attempt 2 of 6 goes to scripted ", shown)
    assert re.search(r"T3 +attempt 4 of 6 goes to scripted-relief ", shown)
    assert "radar task answer T4" in shown
    assert list(scratch.iterdir()) == list(fleet.home.iterdir()) == []


def test_the_demo_says_so_where_bubblewrap_cannot_start(fleet):
    write(fleet.root, {"bin/bwrap": "#!/bin/sh\necho 'No permission' >&2; exit 1\n"})
    fleet.env["PATH"] = f"{fleet.root}/bin:{fleet.env['PATH']}"

    shown = fleet.radar("demo").stdout

    assert "without a sandbox" in shown
    assert "3 of 4 landed" in shown
    fleet.obedient()
    fleet.new("do: touch a", "test -f a")
    assert 'sandbox = "off"' in fleet.run(code=1).stderr
