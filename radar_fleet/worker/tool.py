"""The worker's own `radar`: a script on the agent's PATH that speaks only to its keeper.

Hooks run it before every tool call, so it imports as little as it can.
"""

import json
import os
import sys

HELP = """\
You are a worker on one task. These commands are yours:

  radar task            show the goal and the acceptance command
  radar claim TEXT      say what you did; the acceptance command decides whether it is done
  radar note TEXT       keep something that later tasks should know
  radar search WORDS    search the notes
  radar ask QUESTION    stop and wait for a person's answer; your work is saved

With - for the text, it is read from standard input."""

_TEXT_LIMIT = 16_000
_RESULTS = 5
_REPLIES = {
    "claim": "Claim recorded. The acceptance command will be run on your work when you finish.",
    "note": "Note recorded.",
    "ask": "Question recorded. End your turn now; you will be resumed with the answer.",
}
# What the manager's `radar` calls the same things.
_ALIASES = {("task", "show"): "task", ("memory", "add"): "note", ("memory", "search"): "search"}
_TRANSCRIPTS = ("conversation_history", "request", "request_messages", "response", "user_message")


def main(args: list[str]) -> int:
    if not args or args[0] == "help" or args[-1] in ("-h", "--help"):
        print(HELP)
        return 0
    if args == ["hook"]:
        return _hook()
    if args == ["hook", "record"]:
        return _record()
    if "RADAR_SCRATCH" not in os.environ:
        return _fail("This `radar` works only inside an attempt: RADAR_SCRATCH is not set.", 1)
    verb, *rest = args
    if rest and (verb, rest[0]) in _ALIASES:
        verb, rest = _ALIASES[verb, rest[0]], rest[1:]
    if verb == "task" and set(rest) <= {"--json", os.environ.get("RADAR_TASK")}:
        return _show("--json" in rest)
    if verb == "search":
        return _search([word.casefold() for word in " ".join(rest).split() if word != "--local"])
    if verb in _REPLIES:
        return _tell(verb, rest)
    command = " ".join(["radar", *args])[:_TEXT_LIMIT]
    _send("refused", command)
    return _fail(f"Refused: `{command}` is not a worker's command.\n\n{HELP}", 1)


def _show(as_json: bool) -> int:
    with open(_scratch("task.json"), "rb") as file:
        task = json.load(file)
    del task["notes"]
    text = "{task}, attempt {number}\n\nGoal:\n{goal}\n\nAcceptance command:\n{accept}"
    print(json.dumps(task) if as_json else text.format_map(task))
    return 0


def _search(words: list[str]) -> int:
    if not words:
        return _fail("Say what to look for: radar search WORDS", 2)
    with open(_scratch("task.json"), "rb") as file:
        notes = [f"{note['title']}\n{note['text']}".strip() for note in json.load(file)["notes"]]
    hits = {note: sum(word in note.casefold() for word in words) for note in notes}
    best = sorted((note for note in hits if hits[note]), key=lambda note: -hits[note])
    print("\n\n".join(best[:_RESULTS]) or "No note matches.")
    return 0


def _tell(verb: str, words: list[str]) -> int:
    text = " ".join(words)
    if words == ["-"]:
        with open(0, encoding="utf-8-sig", errors="replace") as stdin:
            text = stdin.read(_TEXT_LIMIT + 1)
    if not text.strip():
        return _fail(f"The text is missing: radar {verb} TEXT", 2)
    if len(text) > _TEXT_LIMIT:
        return _fail(f"The text is over the limit of {_TEXT_LIMIT:,} characters. Shorten it.", 2)
    _send("question" if verb == "ask" else verb, text.strip())
    print(_REPLIES[verb])
    return 0


def _hook() -> int:
    event = sys.stdin.buffer.read()
    if b"push" not in event:
        return 0
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from radar_fleet.worker.guard import hook

    reply, refused = hook(event)
    if refused is not None:
        print(reply, flush=True)
        if "RADAR_SCRATCH" in os.environ:
            _send("refused", refused[:_TEXT_LIMIT])
    return 0


def _record() -> int:
    """Hermes has no event stream, so its hooks write one."""
    event = json.load(sys.stdin.buffer)
    event["extra"] = {k: v for k, v in event["extra"].items() if k not in _TRANSCRIPTS}
    _append("events", {**event, "mark": os.environ["RADAR_MARK"]})
    return 0


def _send(kind: str, text: str) -> None:
    text = os.fsencode(text).decode(errors="replace")  # arguments need not be UTF-8
    _append("inbox", {"kind": kind, "text": text})


def _append(name: str, record: dict[str, str]) -> None:
    # One write in append mode, so that lines from parallel tools never mix.
    file = os.open(_scratch(name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.write(file, json.dumps(record).encode() + b"\n")
    try:
        os.write(os.open(_scratch("wake"), os.O_WRONLY | os.O_NONBLOCK), b".")
    except OSError:
        return  # the keeper also reads the file when the agent ends


def _scratch(name: str) -> str:
    return os.path.join(os.environ["RADAR_SCRATCH"], name)


def _fail(message: str, exit_code: int) -> int:
    print(message, file=sys.stderr)
    return exit_code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"radar: {error}")
