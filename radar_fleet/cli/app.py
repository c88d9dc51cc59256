"""The table of commands, and their help. A module is imported only when its command is used."""

import functools
import importlib
import inspect
import io
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from radar_fleet import __version__
from radar_fleet.cli.common import warn
from radar_fleet.errors import RadarError, UsageError

COMMANDS = {
    "init": "project_commands:init",
    "doctor": "doctor_command:doctor",
    "demo": "demo_command:demo",
    "project add": "project_commands:add",
    "project list": "project_commands:list_projects",
    "project remove": "project_commands:remove",
    "host add": "host_commands:add",
    "host import": "host_commands:import_inventory",
    "host list": "host_commands:list_hosts",
    "host drain": "host_commands:drain",
    "host remove": "host_commands:remove",
    "service install": "service_commands:install",
    "service remove": "service_commands:remove",
    "task new": "task_new:new",
    "task import": "task_import:import_tasks",
    "task list": "task_read:list_tasks",
    "task show": "task_read:show",
    "task diff": "task_read:diff",
    "task edit": "task_decide:edit",
    "task answer": "task_decide:answer",
    "task reopen": "task_decide:reopen",
    "task cancel": "task_decide:cancel",
    "task done": "task_decide:done",
    "task checkout": "task_landing:checkout",
    "task submit": "task_landing:submit",
    "task revert": "task_landing:revert",
    "task retire": "task_landing:retire",
    "run": "run_command:run",
    "dispatch": "step_commands:dispatch",
    "collect": "step_commands:collect",
    "verify": "step_commands:verify",
    "integrate": "step_commands:integrate",
    "stop": "control_commands:stop",
    "go": "control_commands:go",
    "status": "status_command:status",
    "logs": "attempt_commands:logs",
    "inspect": "attempt_commands:inspect",
    "recover": "control_commands:recover",
    "report": "report_command:report",
    "ui": "face_commands:ui",
    "web": "face_commands:web",
    "gc": "step_commands:gc",
    "memory add": "memory_commands:add",
    "memory list": "memory_commands:list_notes",
    "memory search": "memory_commands:search",
    "mcp": "face_commands:mcp",
    "setup": "face_commands:setup",
    "help": "app:show_help",
}

GROUPS = {
    "project": "Add, list and remove projects.\n\nExample:\n  radar project add shop ~/code/shop",
    "host": "Add, list and remove servers.\n\nExample:\n  radar host add build1",
    "service": "Keep a coordinator running under systemd.\n\nExample:\n  radar service install",
    "task": "Open, read and decide on tasks.\n\nExample:\n  radar task show T12",
    "memory": "Keep and search notes for agents.\n\nExample:\n  radar memory search --local retry",
}

# For any other option the last value wins, as aliases and scripts expect.
_ONLY_ONCE = ("goal", "accept", "check", "setup")

_SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class _StrictCommand(TyperCommand):
    """Refuses a second goal or command, where the usual parser would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option in given:
            if option.name in _ONLY_ONCE and given.count(option) > 1 and not ctx.resilient_parsing:
                raise UsageError(f"{option.opts[0]} takes one value.", "Join them into one.")
        return super().parse_args(ctx, args)


class Commands(TyperGroup):
    """The commands whose names start with `prefix`."""

    def __init__(self, prefix: str = "", **attributes: Any) -> None:
        attributes.update(rich_markup_mode=None, no_args_is_help=True)
        super().__init__(**attributes)
        self.prefix = prefix
        names = (name.removeprefix(prefix) for name in COMMANDS if name.startswith(prefix))
        unloaded: dict[str, Any] = dict.fromkeys(name.split()[0] for name in names)
        self.commands = unloaded

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            return None
        name = self.prefix + cmd_name
        if name in GROUPS:
            return Commands(f"{name} ", name=cmd_name, help=_keep_example(GROUPS[name]))
        module, _, attribute = COMMANDS[name].partition(":")
        function = getattr(importlib.import_module(f"radar_fleet.cli.{module}"), attribute)
        if inspect.iscoroutinefunction(function):
            function = _with_session(function)
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        text = _keep_example(inspect.getdoc(function) or "")
        single.command(cmd_name, cls=_StrictCommand, help=text)(function)
        return typer.main.get_command(single)


def _with_session(command: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """Make a typer command of `async def f(session, ...)`, which may return its exit code."""
    # The commands that need no session start sooner without these.
    import asyncio

    from radar_fleet.session import open_session

    async def in_session(arguments: dict[str, Any]) -> int | None:
        async with open_session() as session:
            return await command(session, **arguments)

    @functools.wraps(command)
    def blocking(**arguments: Any) -> None:
        if code := asyncio.run(in_session(arguments)):
            raise typer.Exit(code)

    _, *parameters = inspect.signature(command).parameters.values()
    blocking.__dict__["__signature__"] = inspect.Signature(parameters)
    return blocking


def _keep_example(text: str) -> str:
    """Mark the example so that the help's line wrapping leaves it alone."""
    return text.replace("\n\nExample", "\n\n\b\nExample")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"radar {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Hand tasks to coding agents on your own servers, and land only what passes.

    \b
    Example:
      radar task new --goal "Fix the rounding of prices" --accept "pytest tests/test_prices.py"
      radar run
    """


def build_app() -> Any:
    app = typer.Typer(cls=Commands, rich_markup_mode=None, context_settings=_SETTINGS)
    app.callback()(_root)
    return typer.main.get_command(app)


def show_help(
    command: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every command, in full.")] = False,
) -> None:
    """Show the help of one command, or of all.

    Example:
      radar help task new
    """
    if everything and command:
        raise UsageError("--all shows every command.", "Leave out the command, or the option.")
    if everything:
        print("\n\n\n".join(text for _, text in all_help()))
    else:
        print(_help_of(command or []))


def all_help() -> Iterator[tuple[str, str]]:
    return ((name, _help_of(name.split())) for name in COMMANDS)


def _help_of(words: list[str]) -> str:
    command = build_app()
    settings = {"terminal_width": 96, **command.context_settings}
    context: Any = command.context_class(command, info_name="radar", **settings)
    for word in words:
        if not hasattr(command, "commands") or not (command := command.get_command(context, word)):
            raise UsageError(f"There is no command {' '.join(words)}.", "`radar help` lists them.")
        context = command.context_class(command, info_name=word, parent=context)
    return str(command.get_help(context))


def _check_arguments(arguments: list[str]) -> None:
    if "RADAR_TASK" in os.environ and "RADAR_SCRATCH" in os.environ:
        # An agent that finds the manager's `radar` gets the worker's, which records what it tried.
        from radar_fleet.worker import tool

        sys.exit(tool.main(arguments))
    try:
        " ".join(arguments).encode()
    except UnicodeEncodeError:
        warn("radar: An argument is not UTF-8 text. Convert it and try again.")
        sys.exit(2)


def run_app() -> None:
    _check_arguments(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        build_app()(prog_name="radar")
    except RadarError as error:
        warn(f"radar: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        warn(f"radar: {error.strerror or error}{where}. Mend that, and run the command again.")
        sys.exit(1)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has left, and the flush at exit would complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
