"""The dashboard in real Chromium."""

import shlex

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.full

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><u>&amp;</u>'
TASK_PAGES = ("/tasks/{}", "/tasks/{}/log", "/tasks/{}/diff")


def confirm(page, button, text=None):
    page.click(button)
    if text:
        page.fill("dialog textarea", text)
    page.click("dialog .primary")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_live_run_is_watched_answered_and_stopped_without_a_reload(fleet, serve, page):
    fleet.leaves_processes = True
    fleet.configure(sandbox="off")
    fleet.agent(
        "maker",
        f"""case $RADAR_TASK in
            T1) if grep -q Turquoise; then echo ok > hue; else radar ask 'Which colour?'; fi;;
            T2) until [ -e {fleet.root}/finish ]; do sleep 0.1; done; echo 12 > total;;
            T3) echo half > draft; touch {fleet.root}/drafted; sleep 600;;
        esac""",
    )
    for goal, made in (("Paint it", "hue"), ("Sum it", "total"), ("Draft it", "final")):
        fleet.new(goal, f"test -s {made}")
    page.goto(serve(fleet).url)
    page.evaluate("window.sameDocument = true")
    expect(page.locator("#mode")).to_have_text("not running")
    fleet.start("run", "--watch")
    expect(page.locator("#column-working #card-T2")).to_contain_text("maker on local")

    # A half-written answer keeps its words and the focus while the page changes around it.
    expect(page.locator("#needs")).to_contain_text("Which colour?")
    page.click("#answer-T1 textarea")
    page.keyboard.type("Turq")
    (fleet.root / "finish").touch()
    expect(page.locator("#column-done #card-T2")).to_contain_text("landed")
    assert (fleet.show("T2")["landed"])[:7] in page.inner_text("#card-T2")
    page.keyboard.type("uoise")
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_have_text("2 of 3 landed")
    expect(page.locator("#timeline rect.timeline-good")).to_have_count(2)

    fleet.wait((fleet.root / "drafted").exists)
    confirm(page, "#stop-fleet")
    expect(page.locator("#mode")).to_have_text("stopped")
    expect(page.locator("#column-held #card-T3")).to_contain_text("parked")
    assert "+half" in fleet.radar("task", "diff", "T3").stdout
    confirm(page, "#go-fleet")
    expect(page.locator("#column-working #card-T3")).to_be_visible()
    assert page.evaluate("window.sameDocument")

    page.click("#card-T2")
    expect(page.locator(".record").first).to_contain_text("test -s total")
    page.click("#tabs >> text=Diff")
    expect(page.locator("#patch .add")).to_have_text("+12")


def test_a_task_is_opened_found_and_cancelled_by_keyboard(fleet, serve, page):
    site = serve(fleet)
    page.goto(site.at("/new"))
    expect(page.locator("[name=goal]")).to_be_focused()
    page.keyboard.type("Add tax")
    page.keyboard.press("Tab")
    page.keyboard.type("true")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#new .error")).to_contain_text("cannot fail")
    page.keyboard.press("Control+a")
    page.keyboard.type("test -e tax")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#said")).to_contain_text("T1 is open")
    assert (fleet.show("T1")["goal"], fleet.show("T1")["accept"]) == ("Add tax", "test -e tax")

    page.keyboard.type("/tax\n")
    page.press("#row-T1", "Enter")
    page.wait_for_url(site.at("/tasks/T1"))
    page.press("#cancel-T1", "Enter")
    page.keyboard.type("Not needed")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#task .badge")).to_have_text("cancelled")
    assert fleet.show("T1")["changes"][-1]["reason"] == "Not needed"

    site.process.terminate()
    expect(page.locator("#offline")).to_be_visible()


def test_markup_in_goals_claims_logs_diffs_and_questions_stays_text(fleet, serve, page):
    words = shlex.quote(MARKUP)
    fleet.agent(
        "maker",
        f"[ $RADAR_TASK = T2 ] && exec radar ask {words}; echo {words} | tee '<u>' said",
    )
    fleet.new(MARKUP, "cat said")
    fleet.new("Ask", "test -e never")
    fleet.run(code=3)
    site, report = serve(fleet), fleet.root / "report.html"
    for path in ("/", "/tasks", "/tasks/T2", *(path.format("T1") for path in TASK_PAGES)):
        page.goto(site.at(path))
        expect(page.locator("#tab" if "T1" in path else "main")).to_contain_text(MARKUP)
        assert page.locator("body u, body script, img[src=x]").count() == 0
    fleet.radar("report", "--html", report)
    page.goto(report.as_uri())
    expect(page.locator("body")).to_contain_text(MARKUP)
    assert page.locator("u, script, img").count() == 0


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(night, serve, page):
    site = serve(night)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/tasks", "/new", *(path.format("T18") for path in TASK_PAGES)):
        page.goto(site.at(path))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    reds = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        reds.append(int(colour.removeprefix("rgb(").partition(",")[0]))
    assert reds[0] < 64 < 192 < reds[1]
