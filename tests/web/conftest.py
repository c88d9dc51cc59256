import http.client
import json
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support import history
from tests.support.fleet import Fleet

OURS = ("http://127.0.0.1:", "file:")


class Site:
    """A `radar web` of the test's own."""

    def __init__(self, fleet):
        self.process = fleet.start("web", stdout=subprocess.PIPE)
        self.url = self.process.stdout.readline().decode().split()[-1]
        self.port, self.query = urlsplit(self.url).port, urlsplit(self.url).query

    def at(self, path):
        return f"http://127.0.0.1:{self.port}{self._with_token(path)}"

    def request(self, path, form=None, *, token=True, **headers):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = form if isinstance(form, bytes | None) else json.dumps(form)
        target = self._with_token(path) if token else path
        connection.request("GET" if form is None else "POST", target, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def _with_token(self, path):
        return f"{path}{'&' if '?' in path else '?'}{self.query}"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("night"))
    history.fill(made.home, 120, repo=made.repo)
    yield made
    made.close()


@pytest.fixture(scope="session")
def serve():
    return Site


@pytest.fixture
def page():
    """A tab of real Chromium. An error in a script, or a breach of the policy, fails the test."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1400, "height": 900})
        tab.set_default_timeout(120_000)
        faults = []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        tab.on("request", lambda r: not r.url.startswith(OURS) and faults.append(r))
        yield tab
        browser.close()
    assert faults == []
