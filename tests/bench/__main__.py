"""Usage: .venv/bin/python -m tests.bench [--rounds N] [PART ...]

Prints each part's figures as a Markdown table.
Needs GNU parallel, Chromium, and `tests/run` once before.
"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from tests.bench import commands, faces, lists, races, scale, screens

PARTS = {
    **races.PARTS,
    "latency": scale.latency,
    "commands": commands.commands,
    "faces": faces.faces,
    "screens": screens.screens,
    "lists": lists.lists,
    "crowd": scale.crowd,
    "growth": scale.growth,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is taken")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Measured |\n|---|---|")
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="radar-bench-") as folder:
            for work, measured in PARTS[name](Path(folder), arguments.rounds):
                print(f"| {work} | {measured} |", flush=True)


main()
