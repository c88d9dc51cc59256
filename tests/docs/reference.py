"""Writes docs/commands.md from the commands' own help."""

from pathlib import Path

from radar_fleet.cli.app import all_help

FILE = Path(__file__).parents[2] / "docs" / "commands.md"


def render():
    sections = (f"## {name}\n\n```text\n{text}\n```\n" for name, text in all_help())
    opening = "Generated from `radar help --all`. [Concepts](concepts.md) has the exit codes.\n"
    return "\n".join(["# Commands\n", opening, *sections])


if __name__ == "__main__":
    FILE.write_text(render())
