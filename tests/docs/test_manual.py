"""The manual says what the product does."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from radar_fleet.cli.app import COMMANDS, all_help, build_app
from radar_fleet.config import settings
from radar_fleet.config.reading import parse_config
from tests.docs import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.M | re.S)


def parse(line, *, whole):
    """Raises unless `line` is a command. If it need not be `whole`, only its names must exist."""
    words = shlex.split(re.split(r" [|>&]", line)[0], comments=True)[1:]
    command = build_app()
    context = command.context_class(command, **command.context_settings)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.get_command(context, words.pop(0))
        assert command, line
    if whole and not hasattr(command, "commands"):
        command.make_context("radar", words, parent=context)
    known = {option for parameter in command.get_params(context) for option in parameter.opts}
    assert {word for word in words if re.fullmatch(r"--[a-z-]+", word)} <= known, line


def test_the_command_reference_is_current():
    assert reference.FILE.read_text() == reference.render(), "python -m tests.docs.reference"


def test_every_command_has_an_example_of_itself():
    for name, text in all_help():
        parse(re.search(f"Example:\n.*?(radar {name}.*)", text)[1], whole=True)
    assert len(dict(all_help())) == len(COMMANDS)


@each_page
def test_the_commands_and_settings_shown_exist(page):
    for block in blocks(page, "sh"):
        for line in re.findall(r"^ *(radar .*)", block.replace("\\\n", " "), re.M):
            parse(line, whole=True)
    for line in re.findall(r"`(radar [^`]*)`", page.read_text()):
        if line.split()[1] not in ("ask", "claim", "note", "search"):  # the worker's own
            parse(line, whole=False)
    for block in blocks(page, "toml"):
        if "task" not in tomllib.loads(block):
            parse_config(block, Path("/radar"))


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_setting_is_in_the_reference():
    text = (ROOT / "docs/configuration.md").read_text()
    kinds = (settings.Config, settings.Project, settings.Host, settings.Agent, settings.Notify)
    keys = {key for kind in kinds for key in kind._fields} - {"home", "name", "projects"}
    assert {key for key in keys if f"`{key}`" not in text} <= {"agents", "notify"}
