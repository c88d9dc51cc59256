"""A pytest plugin: the `fleet` fixture drives the real `radar` command in a home of its own."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest
import tomlkit

from tests.support.leftovers import assert_all_end
from tests.support.repos import git, make_repo

RADAR = (str(Path(sys.executable).with_name("radar")),)
PATIENCE = 120


class Fleet:
    def __init__(self, root, files=None):
        self.root = root
        self.home = root / "radar"
        self.repo = make_repo(root / "shop", files)
        self.store = self.home / "stores/shop.git"
        self.home.mkdir(mode=0o700)
        (root / "user").mkdir()
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(root / "user"),
            "RADAR_HOME": str(self.home),
            "LANG": "C.UTF-8",
        }
        self.command = RADAR
        self.started = []
        self.leaves_processes = False  # set by a test that means to end with work under way

    def configure(self, **settings):
        """Merge settings into config.toml. A value of None removes its key."""
        file = self.home / "config.toml"
        table = tomllib.loads(file.read_text()) if file.exists() else {}
        _merge(table, settings)
        file.with_suffix(".new").write_text(tomlkit.dumps(table))
        file.with_suffix(".new").replace(file)

    def project(self, **settings):
        self.configure(projects={"shop": {"path": self.repo, **settings}})

    def agent(self, name, script, **settings):
        """It may leave marks in the test's folder, unless it is given `keep=None`."""
        self.configure(agents={name: {"command": script, "keep": [str(self.root)], **settings}})

    def obedient(self, name="doer", **settings):
        """An agent that runs as bash whatever its task's goal holds after "do: "."""
        self.agent(name, """eval "$(sed -n 's/^do: //p' | head -n 1)" """, **settings)

    def shift_clock(self, seconds):
        """Later commands take the time to be so much later. Hosts keep the true time."""
        shift = f"import time; true = time.time; time.time = lambda: true() + {seconds}"
        self.command = (sys.executable, "-c", f"{shift}; from radar_fleet.cli import main; main()")

    def radar(self, *args, code=0, stdin="", cwd=None, timeout=PATIENCE):
        """Run a command, and check its exit code unless `code` is None."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            cwd=cwd or self.repo,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        said = f"radar {args} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
        assert "Traceback (most recent call last)" not in done.stderr, said
        assert code in (None, done.returncode), said + self._errors()
        return done

    def json(self, *args, **options):
        return json.loads(self.radar(*args, "--json", **options).stdout)

    def new(self, goal, accept, *flags):
        return self.json("task", "new", "--goal", goal, "--accept", accept, *flags)["id"]

    def run(self, *args, **options):
        return self.radar("run", *args, **options)

    def start(self, *args, cwd=None, **options):
        """Start a command, with its output in the file `process.log`. Teardown ends it."""
        log = self.root / f"radar-{len(self.started)}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(
                [*self.command, *map(str, args)],
                cwd=cwd or self.repo,
                env=self.env,
                **streams | options,
            )
        process.log = log
        self.started.append(process)
        return process

    def show(self, task):
        return self.json("task", "show", task)

    def sql(self, query, *values):
        """For reading, and for tests of the schema. `tests.support.writes` sets up states."""
        file = self.home / "registry.db"
        with contextlib.closing(sqlite3.connect(file, timeout=30)) as db, db:
            return db.execute(query, values).fetchall()

    def state(self, task):
        return self.sql("SELECT state FROM tasks WHERE id = ?", task[1:])[0][0]

    def events(self, kind):
        return [row[0] for row in self.sql("SELECT text FROM events WHERE kind = ?", kind)]

    def main(self):
        return git(self.repo, "rev-parse", "main")

    def wait(self, condition, timeout=PATIENCE):
        """Return `condition()` once it is true."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited in vain{self._errors()}"
            time.sleep(0.05)
        return result

    def processes(self):
        """What this fleet's commands left running: the processes that work inside its folder."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                places = (process.cwd(), process.environ().get("RADAR_HOME", ""))
                inside = any(Path(place).is_relative_to(self.root) for place in places)
                if inside and process.pid != os.getpid():
                    found.append(process)
        return found

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def finish(self, elsewhere=list):
        """Close, and fail if a keeper, an agent or a worker would have outlived the test."""
        for process in self.started:
            process.kill()
        try:
            if not self.leaves_processes:
                assert_all_end(lambda: [*self.processes(), *elsewhere()])
        finally:
            self.close()

    def _errors(self):
        with contextlib.suppress(sqlite3.Error):
            rows = self.sql("SELECT kind, task, text, data FROM events ORDER BY id DESC LIMIT 30")
            return "\nLast events:\n" + "\n".join(map(str, reversed(rows)))
        return ""


def _merge(table, settings):
    for key, value in settings.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = str(value) if isinstance(value, Path) else value


@pytest.fixture
def fleet(request, tmp_path):
    if "sshd" in request.fixturenames:
        request.getfixturevalue("sshd")  # to be torn down later, as that ends all on its hosts
    made = Fleet(tmp_path)
    yield made
    made.finish()
