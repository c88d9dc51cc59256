"""What would spoil the night on this machine, with the fix for each finding."""

import platform
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from radar_fleet.config import Config, Project
from radar_fleet.environment import sandbox
from radar_fleet.errors import RadarError
from radar_fleet.repo.repository import OLDEST_GIT, check_repository
from radar_fleet.system.git import Git

LAPTOP = "this machine"
LOW_DISK = 2**30

Level = Literal["ok", "warn", "fail", "off"]


class Finding(NamedTuple):
    subject: str  # LAPTOP, "host build1", "project shop" or "optional"
    check: str
    level: Level
    text: str
    fix: str = ""

    @classmethod
    def failure(cls, subject: str, check: str, error: RadarError) -> "Finding":
        return cls(subject, check, "fail", error.cause, error.fix)


def examine(subject: str, check: str, look: Callable[[], str]) -> Finding:
    """`look` says what it found, or raises."""
    try:
        return Finding(subject, check, "ok", look())
    except RadarError as error:
        return Finding.failure(subject, check, error)


def gigabytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GB"


def last_words(output: str) -> str:
    """The first line, which names what failed, and the last few, which say why."""
    lines = [line[:300] for line in output.splitlines() if line.strip()]
    return "\n".join([*lines[:1], *lines[1:][-6:]])


def quick_checks(config: Config) -> list[Finding]:
    """git, the sandbox and the disk: two short processes."""
    return [examine(LAPTOP, "git", _git), _sandbox(config), _disk(config.home)]


def require_laptop(config: Config) -> list[str]:
    """Raise if a run cannot work on this machine. Returns what the user should be warned of."""
    findings = quick_checks(config)
    for finding in findings:
        if finding.level == "fail":
            raise RadarError(finding.text, finding.fix)
    # Turning the sandbox off was a choice, and needs no reminder on every run.
    return [f"{f.text} {f.fix}" for f in findings if f.level == "warn" and f.check != "sandbox"]


def _git() -> str:
    version = Git(Path("/")).text("version").split()[2]
    if tuple(map(int, version.split(".")[:2])) < OLDEST_GIT:
        fix = "Install git {}.{} or newer.".format(*OLDEST_GIT)
        raise RadarError(f"git {version} is too old to merge without a checkout.", fix)
    return version


def _sandbox(config: Config) -> Finding:
    if config.sandbox == "off":
        text = "It is off, so agent-written code runs here with all your rights."
        return Finding(LAPTOP, "sandbox", "warn", text, f"Remove `sandbox` from {config.file}.")
    if error := sandbox.problem():
        return Finding.failure(LAPTOP, "sandbox", error)
    return Finding(LAPTOP, "sandbox", "ok", "bubblewrap works")


def _disk(home: Path) -> Finding:
    free = shutil.disk_usage(next(path for path in (home, *home.parents) if path.exists())).free
    if free < LOW_DISK:
        text = f"Only {gigabytes(free)} is free for {home}."
        return Finding(LAPTOP, "disk", "warn", text, "Run `radar gc`, or free some space.")
    return Finding(LAPTOP, "disk", "ok", f"{gigabytes(free)} free")


def sleep_check() -> Finding:
    from wakepy import keep

    with keep.running(on_fail="pass") as mode:
        if mode.active:
            text = "a run keeps this machine awake, unless you close its lid"
            return Finding(LAPTOP, "sleep", "ok", text)
    on_windows = "microsoft" in platform.release().lower()
    if not on_windows and not any(Path("/sys/class/power_supply").glob("BAT*")):
        return Finding(LAPTOP, "sleep", "ok", "no battery, so it is taken to stay awake")
    return Finding(
        *(LAPTOP, "sleep", "warn"),
        "A run cannot keep this machine awake. While it sleeps, nothing starts or lands.",
        "Turn off sleep in Windows' power settings."
        if on_windows
        else "Start runs with `systemd-inhibit --what=sleep:handle-lid-switch radar run`.",
    )


def project_checks(project: Project) -> Iterator[Finding]:
    from radar_fleet.repo.signing import Identity

    subject, git = f"project {project.name}", Git(project.path)
    try:
        branch = check_repository(project.path, project.branch)
    except RadarError as error:
        yield Finding.failure(subject, "repository", error)
        return
    yield Finding(subject, "repository", "ok", f"{project.path}, publishing to {branch}")

    def signing() -> str:
        identity = Identity(git)
        identity.prove(f"refs/heads/{branch}")
        return "works unattended" if identity.signs else "commits are not signed"

    yield examine(subject, "signing", signing)


def unconfigured(config: Config, projects: Iterable[Project]) -> Iterator[Finding]:
    """The outside services that stay off until they are asked for."""
    from radar_fleet.operations import service

    def off(check: str, text: str, fix: str) -> Finding:
        return Finding("optional", check, "off", text, fix)

    if not (config.notify.urls or config.notify.command):
        yield off("notify", "Nothing tells you when work waits.", "Set `notify.urls`.")
    if local := [project.name for project in projects if not project.push]:
        text = f"What lands in {', '.join(local)} is not pushed."
        yield off("push", text, "Set the project's `push` to a remote.")
    if not any(agent.api for agent in config.agents.values()):
        yield off("api", "Agents use their logins, and no paid key.", "Set an agent's `api`.")
    if not service.is_installed():
        yield off("service", "Runs start only by hand.", "Run `radar service install`.")
