"""The hooks that `radar setup` installs: `python -m radar_fleet.cli.hook guard|memory [HOME]`.

They run before each prompt and each shell command, so they import only what the event needs.
"""

import os
import sys

_BUDGET = 4000  # characters of notes
_HEADING = "Notes from radar's memory that bear on this request:"


def guard(event: bytes) -> str:
    if b"push" not in event:
        return ""
    from radar_fleet.worker.guard import hook

    return hook(event)[0]


def memory(event: bytes, home: str) -> str:
    # A worker on this machine runs the user's hooks too, and has its notes in its brief.
    if "RADAR_TASK" in os.environ or not os.path.isdir(f"{home}/memory"):
        return ""
    import json
    from pathlib import Path

    from radar_fleet.memory.recall import format_notes, recall

    data = json.loads(event)
    prompt = data.get("prompt") or data.get("extra", {}).get("user_message") or ""
    project = _project(home, data.get("cwd") or os.getcwd())
    if not (notes := recall(Path(home), project, str(prompt), _BUDGET)):
        return ""
    context = f"{_HEADING}\n{format_notes(notes)}"
    if data.get("hook_event_name") != "UserPromptSubmit":  # Hermes, and the extension for OMP
        return json.dumps({"context": context})
    reply = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
    return json.dumps({"hookSpecificOutput": reply})


def _project(home: str, folder: str) -> str:
    """The name of the project around `folder`, or the name that its first task would give it."""
    from pathlib import Path

    from radar_fleet.registry.quick_reads import project_at

    here = Path(folder).resolve()
    root = next((path for path in (here, *here.parents) if (path / ".git").exists()), None)
    if root is None:
        return ""
    if name := project_at(Path(home), root):
        return name
    from radar_fleet.config import load_config

    projects = load_config(Path(home)).projects.values()
    return next((p.name for p in projects if p.path.resolve() == root), root.name)


def main(kind: str, *arguments: str) -> None:
    event = sys.stdin.buffer.read()
    try:
        reply = guard(event) if kind == "guard" else memory(event, *arguments)
    except Exception as error:
        # Exit code 2 would throw the user's prompt away; 1 only shows the message.
        sys.exit(f"radar: The {kind} hook failed: {error}")
    if reply:
        print(reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
