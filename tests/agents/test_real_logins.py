"""Real agents' logins inside radar's sandbox."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from radar_fleet.agents.catalog import TRAITS
from tests.support.agents import LOGIN, agent_path
from tests.support.models import say, shell
from tests.support.repos import write

pytestmark = pytest.mark.full


def token(expires):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode())
    return f"e30.{claims.decode().rstrip('=')}.dummy"


FRESH = {"access_token": token(int(time.time()) + 86400), "refresh_token": "second"}


class Renewal(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(FRESH).encode())


@pytest.fixture
def renewal_url():
    with HTTPServer(("127.0.0.1", 0), Renewal) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.mark.isolated("codex")
def test_the_token_that_codex_renews_is_the_users_afterwards(crew, renewal_url):
    (model,) = crew.hire("codex")
    folder = crew.homes[0] / ".codex"
    config = (folder / "config.toml").read_text()
    config = config.replace(f'experimental_bearer_token = "{LOGIN}"', "requires_openai_auth = true")
    stale = {"id_token": token(1), "access_token": token(1), "refresh_token": "first"}
    login = {"tokens": {**stale, "account_id": "me"}, "last_refresh": "2020-01-01T00:00:00Z"}
    write(folder, {"config.toml": config, "auth.json": json.dumps(login)})
    crew.configure(agents={"codex": {"env": {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": renewal_url}}})
    model.script(shell("touch made"), say("Done."))
    crew.new("Make the file.", "test -e made")
    crew.run()
    assert model.keys == {FRESH["access_token"]}
    assert json.loads((folder / "auth.json").read_text())["tokens"].items() >= FRESH.items()


@pytest.mark.isolated(*TRAITS)
def test_the_doctor_finds_each_login_from_inside_the_sandbox(crew):
    crew.hire(*TRAITS)
    said = crew.radar("doctor", code=None).stdout
    assert said.count(", logged in") == len(TRAITS), said


@pytest.mark.isolated("claude")
def test_claude_works_in_radars_sandbox_on_a_host_where_its_own_cannot_start(crew):
    (model,) = crew.hire("claude", hosts=["build1"])
    write(crew.root, {"broken/socat": "#!/bin/sh\nexit 1\n"})
    crew.configure(hosts={"build1": {"path": f"{crew.root}/broken:{agent_path('claude')}"}})
    model.script(shell("touch made ~/escaped"), say("Done."))
    crew.new("Make the file.", "test -e made")
    crew.run()
    assert "It runs in radar's sandbox" in crew.radar("logs", "T1").stdout
    assert not (crew.homes[0] / "escaped").exists()
