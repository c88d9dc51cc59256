"""What would spoil the night on this machine, with the fix for each finding."""

import platform
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from radar_fleet.config import Config, Project
from radar_fleet.environment import sandbox
from radar_fleet.errors import RadarError
from radar_fleet.operations import service
from radar_fleet.repo.repository import OLDEST_GIT, check_repository
from radar_fleet.repo.signing import Identity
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


def gigabytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GB"


def last_words(output: str) -> str:
    """The first line, which names what failed, and the last few, which say why."""
    lines = [line[:300] for line in output.splitlines() if line.strip()]
    return "\n".join([*lines[:1], *lines[1:][-6:]])


def quick_checks(config: Config) -> list[Finding]:
    """git, the sandbox and the disk: two short processes."""
    return [_git(), _sandbox(config), _disk(config.home)]


def require_laptop(config: Config) -> list[str]:
    """Raise if a run cannot work on this machine. Returns what the user should be warned of."""
    findings = quick_checks(config)
    for finding in findings:
        if finding.level == "fail":
            raise RadarError(finding.text, finding.fix)
    # Turning the sandbox off was a choice, and needs no reminder on every run.
    return [f"{f.text} {f.fix}" for f in findings if f.level == "warn" and f.check != "sandbox"]


def _git() -> Finding:
    try:
        version = Git(Path("/")).text("version").split()[2]
    except RadarError as error:
        return Finding.failure(LAPTOP, "git", error)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_GIT:
        text = f"git {version} is too old to merge without a checkout."
        fix = "Install git {}.{} or newer.".format(*OLDEST_GIT)
        return Finding(LAPTOP, "git", "fail", text, fix)
    return Finding(LAPTOP, "git", "ok", version)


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
    from wakepy import keep  # only the doctor asks, and it takes 15 ms to import

    with keep.running(on_fail="pass") as mode:
        if mode.active:
            text = "a run keeps this machine awake, unless you close its lid"
            return Finding(LAPTOP, "sleep", "ok", text)
    on_windows = "microsoft" in platform.release().lower()
    if not on_windows and not any(Path("/sys/class/power_supply").glob("BAT*")):
        return Finding(LAPTOP, "sleep", "ok", "no battery, so it is taken to stay awake")
    text = "A run cannot keep this machine awake. While it sleeps, nothing starts or lands."
    fix = "Start runs with `systemd-inhibit --what=sleep:handle-lid-switch radar run`."
    if on_windows:
        fix = "Turn off sleep in Windows' power settings."
    return Finding(LAPTOP, "sleep", "warn", text, fix)


def project_checks(project: Project) -> Iterator[Finding]:
    subject, check = f"project {project.name}", "repository"
    try:
        branch = check_repository(project.path, project.branch)
        yield Finding(subject, check, "ok", f"{project.path}, publishing to {branch}")
        check = "signing"
        identity = Identity(Git(project.path))
        identity.prove(f"refs/heads/{branch}")
        text = "works unattended" if identity.signs else "commits are not signed"
        yield Finding(subject, check, "ok", text)
    except RadarError as error:
        yield Finding.failure(subject, check, error)


def unconfigured(config: Config, projects: Iterable[Project]) -> Iterator[Finding]:
    """The outside services that stay off until they are asked for."""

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
