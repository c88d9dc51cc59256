"""`radar web` as an HTTP client meets it."""

import json
import re
import signal

import psutil
import pytest

PAGES = ("/", "/tasks", "/new", "/tasks/T18", "/tasks/T18/log", "/tasks/T18/diff")


@pytest.fixture(scope="module")
def site(night, serve):
    return serve(night)


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("?token=", {}),
        ("?token=wrong", {}),
        ("?token=%C3%A9", {}),
        (None, {"Host": "shop.example"}),
        (None, {"Host": "127.0.0.1.shop.example"}),
        (None, {"Origin": "https://shop.example"}),
        (None, {"Origin": "http://127.0.0.1:1"}),
        (None, {"Origin": "null"}),
    ],
)
def test_no_token_a_foreign_host_or_a_foreign_origin_is_refused(night, site, query, headers):
    reads = [(path, None) for path in (*PAGES, "/static/live.js", "/nowhere")]
    writes = [("/fleet/stop", {}), ("/tasks/T120/cancel", {}), ("/new", {"goal": "a"})]
    before = night.sql("SELECT count(*) FROM events")
    for path, form in reads + writes:
        response = site.request(path + (query or ""), form, token=query is None, **headers)
        assert response.status == 403, path
        assert site.query.removeprefix("token=") not in response.text
    assert night.sql("SELECT count(*) FROM events") == before


def test_it_listens_on_loopback_alone_and_answers_through_a_tunnel(site):
    sockets = psutil.Process(site.process.pid).net_connections()
    assert [s.laddr for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", site.port)]
    assert site.request("/", Host="localhost:9", Origin="http://localhost:9").status == 200


@pytest.mark.parametrize("path", PAGES)
def test_each_page_has_a_strict_policy_and_names_nothing_elsewhere(site, path):
    response = site.request(path)
    policy = response.getheader("Content-Security-Policy")
    assert response.status == 200
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    addresses = re.findall(r' (?:href|src|action)="([^"]*)"', response.text)
    assert addresses
    assert all(re.match("/(?!/)|#", address) for address in addresses)


def test_the_list_is_paged_grouped_and_searched(site):
    def rows(query):
        return re.findall(r'id="row-(T\d+)"', site.request(f"/tasks?{query}").text)

    pages = [rows(f"page={number}") for number in (1, 2, 3)]
    assert [len(page) for page in pages] == [50, 50, 20]
    assert len({task for page in pages for task in page}) == 120
    assert rows("page=99") == pages[-1]
    assert rows("group=working") == ["T117", "T118", "T119"]
    assert rows("group=held&q=DECIMAL") == ["T18", "T58", "T98"]
    assert rows("q=%25") == []


@pytest.mark.parametrize(
    ("path", "form", "status", "said"),
    [
        ("/tasks/T999", None, 404, "no task T999"),
        ("/tasks/nine/diff", None, 404, "nine"),
        ("/tasks?page=0", None, 404, "no such group or page"),
        ("/tasks/T1/cancel", {}, 409, "landed"),
        ("/tasks/T120/done", {"text": "Looks fine"}, 409, "no current pass"),
        ("/tasks/T120/override", {}, 400, "not something to do"),
        ("/new", {"goal": "Tax", "accept": "true"}, None, "cannot fail"),
        ("/new", {"goal": "Tax", "accept": "test -e a", "priority": "9" * 30}, 400, "priority"),
        ("/new", {"goal": "Tax"}, 400, "accept"),
        ("/new", b"\xff", 400, "cannot be read"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(night, site, path, form, status, said):
    before = night.sql("SELECT id, state FROM tasks")
    response = site.request(path, form)
    assert response.status in ([status] if status else [400, 409])
    assert said in response.text
    assert night.sql("SELECT id, state FROM tasks") == before


def test_a_taken_port_is_named(night, site):
    assert "in use" in night.radar("web", "--port", site.port, code=1).stderr


def test_broken_settings_are_shown_and_a_signal_ends_it_quietly(fleet, serve):
    site = serve(fleet)
    assert "No tasks yet" in site.request("/").text
    opened = site.request("/new", {"goal": "Tax", "accept": "test -e tax"})
    assert json.loads(opened.text)["said"] == "T1 is open."
    fleet.configure(verify_slot=2)
    board = site.request("/").text
    assert "verify_slots" in board
    assert "card-T1" in board
    site.process.send_signal(signal.SIGINT)
    assert site.process.wait() == 0
    assert site.process.log.read_text() == ""
