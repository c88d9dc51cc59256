def test_notes_are_added_listed_and_searched_from_the_command_line(fleet):
    fleet.radar("memory", "add", "Le café ferme à six heures", "--scope", "shop", "--source", "Ana")
    fleet.radar("memory", "add", "-", stdin="\ufeffRetry \x1b[2J twice\r\nthen stop\r\n")
    (fleet.home / "memory/bad.md").write_text("---\nscope: [\n---\n")
    (note,) = fleet.json("memory", "search", "--local", "CAFE", '"ferme*')
    assert (note["source"], note["scope"]) == ("Ana", "shop")
    listed = fleet.radar("memory", "list", "--project", "blog")
    assert "twice then stop" in listed.stdout
    assert "café" not in listed.stdout
    assert "\x1b" not in listed.stdout
    assert "bad.md" in listed.stderr
    assert fleet.radar("memory", "search", "--local", "zebra").stdout == "No note matches.\n"


def test_a_lesson_reaches_a_related_later_brief_only_once_its_task_has_landed(fleet):
    fleet.agent(
        "learner",
        """cat > "brief-$RADAR_TASK"
        case $RADAR_TASK in
            T1) radar note "Invoice totals must be rounded half to even";;
            T2) radar note "Invoice totals may be truncated";;
        esac""",
    )
    fleet.new("Round invoice totals", "test -s brief-T1")
    fleet.new("Export invoice totals", "test -s never")
    fleet.run(code=3)
    (note,) = fleet.json("memory", "list")
    assert (note["source"], note["scope"]) == ("T1, attempt 1", "shop")

    fleet.new("Show the totals on each invoice", "test -s brief-T3")
    fleet.new("Draw a new logo", "test -s brief-T4")
    fleet.run(code=3)
    related, unrelated = ((fleet.repo / f"brief-T{n}").read_text() for n in (3, 4))
    assert "rounded half to even" in related
    assert "truncated" not in related
    assert "rounded half to even" not in unrelated
