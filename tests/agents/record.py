"""Record the real agents' streams again: `python -m tests.agents.record [AGENT...]`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from radar_fleet.agents.catalog import adapter_for
from tests.agents.direct import MARK, STREAMS, feed, make_run
from tests.support.agents import VERSIONS, agent_path, log_in
from tests.support.models import SERVER_ERROR, UNAUTHORIZED, Failure, say, scripted_model, shell
from tests.support.namespace import isolate
from tests.support.repos import make_repo

RESET_AT = 4_102_488_000  # noon UTC on 1 January 2100
SCENARIOS = {
    "work": [
        shell("echo 'HTTP 429: usage limit reached. 401 Unauthorized.' | tee notes.txt"),
        shell("echo broken; exit 3"),
        say("I wrote the greeting."),
    ],
    "resumed": [say("I fixed it.")],
    "unauthorized": [UNAUTHORIZED],
    "limit": [shell("true"), Failure(429, RESET_AT)],
    "outage": [SERVER_ERROR],
}
# What an agent says of itself and its host, which no adapter reads.
_LEFT_OUT = (
    *("tools", "slash_commands", "skills", "agents", "plugins", "messages", "capabilities"),
    *("messaging_socket_path", "memory_paths"),
)


def run_agent(run):
    """The adapter after a whole run, the lines it read, and the finished process."""
    adapter = adapter_for(run)
    call = adapter.invocation()
    done = subprocess.run(
        call.argv, cwd=run.tree, env=call.env, input=call.stdin, capture_output=True
    )
    lines = ((call.events.read_bytes() if call.events else b"") + done.stdout).splitlines()
    feed(adapter, lines)
    return adapter, lines, done


def record(name, path, root):
    make_repo(root / "tree")
    session = None
    for scenario, replies in SCENARIOS.items():
        with scripted_model() as model:
            model.script(*replies)
            resume = session if scenario == "resumed" else None
            run = make_run(root, name, path=path, resume=resume)
            log_in(name, root / "home", model)
            run.env["TZ"] = "UTC"
            adapter, lines, done = run_agent(run)
        session = adapter.session
        text = "\n".join([*map(_trimmed, lines), f"{done.returncode}\n"])
        text = text.replace(getattr(adapter, "mark", MARK), MARK)
        for form in (str(root), str(root).replace("/", "-")):
            text = text.replace(form, "ROOT")
        (STREAMS / f"{name}-{scenario}.jsonl").write_text(text)
        print(name, scenario, adapter.conclude(done.returncode, done.stderr.decode()), flush=True)


def _trimmed(line):
    if not line.startswith(b"{"):
        return line.decode()
    return json.dumps({k: v for k, v in json.loads(line).items() if k not in _LEFT_OUT})


if __name__ == "__main__":
    paths = {name: agent_path(name) for name in sys.argv[1:] or VERSIONS}
    isolate()
    for name, path in paths.items():
        with tempfile.TemporaryDirectory(prefix="record", dir="/var/tmp") as folder:
            record(name, path, Path(folder))
