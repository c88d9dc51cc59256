"""Installing the coordinator as a systemd user service, always on or started by a timer."""

import os
import re
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from radar_fleet.config import Config
from radar_fleet.errors import RadarError, UsageError
from radar_fleet.system.files import read_text, replace_file

ALWAYS, NIGHTLY, TIMER = UNITS = ("radar.service", "radar-nightly.service", "radar-nightly.timer")
# Settings of this machine go in a drop-in, which sorts before that of `systemctl edit`.
DROP_IN = "10-radar.conf"


class InstalledService(NamedTuple):
    unit: str  # the one that was enabled
    folder: str
    warnings: list[str]


def install(
    config: Config, nightly: str | None = None, until: str | None = None
) -> InstalledService:
    """Write the units, and run one of the two ways. The other is turned off."""
    if until and not nightly:
        raise UsageError("--until ends a nightly run.", "Pass --nightly too, or leave it out.")
    start = "23:00" if nightly is None else _time_of_day(nightly)
    night = [] if until is None else ["--until", _time_of_day(until)]
    _need_manager()
    drop_ins = {
        ALWAYS: _service(config, "--watch"),
        NIGHTLY: _service(config, *night),
        TIMER: f"[Timer]\nOnCalendar=\nOnCalendar={start}\n",
    }
    folder = _folder()
    for unit, settings in drop_ins.items():
        (folder / f"{unit}.d").mkdir(parents=True, exist_ok=True)
        replace_file(folder / unit, (files("radar_fleet") / "units" / unit).read_bytes(), 0o644)
        replace_file(folder / f"{unit}.d" / DROP_IN, os.fsencode(settings), 0o644)
    chosen, others = (TIMER, [ALWAYS]) if nightly else (ALWAYS, [TIMER, NIGHTLY])
    _systemctl("daemon-reload")
    _systemctl("disable", "--now", *others)
    _systemctl("enable", chosen)
    _systemctl("restart", chosen)
    return InstalledService(chosen, str(folder), _warnings(config))


def remove() -> list[str]:
    """Stop and delete the units; returns those that were there. Attempts work on."""
    folder = _folder()
    found = [unit for unit in UNITS if (folder / unit).exists()]
    if found:
        _need_manager()
        _systemctl("disable", "--now", *found)
        for unit in found:
            (folder / unit).unlink()
            drop_ins = folder / f"{unit}.d"
            (drop_ins / DROP_IN).unlink(missing_ok=True)
            if drop_ins.is_dir() and not any(drop_ins.iterdir()):
                drop_ins.rmdir()
        _systemctl("daemon-reload")
    return found


def is_installed() -> bool:
    return (_folder() / ALWAYS).exists()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")


def _time_of_day(text: str) -> str:
    if found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip()):
        return f"{found[1]:0>2}:{found[2]}"
    raise UsageError(f"{text!r} is not a time of day.", "Give one such as 23:00 or 7:30.")


def _service(config: Config, *arguments: str) -> str:
    """A service starts with a bare environment, so it is given what this terminal has."""
    env = {name: os.environ[name] for name in ("PATH", "SSH_AUTH_SOCK") if name in os.environ}
    env["RADAR_HOME"] = str(config.home)
    if any("\n" in text for text in (*env.values(), sys.executable)):
        raise RadarError("A unit file cannot hold a path with a line break.", "Rename the folder.")
    argv = [sys.executable, "-P", "-m", "radar_fleet", "run", *arguments]
    lines = [
        "[Service]",
        "ExecStart=",
        f"ExecStart=:{' '.join(map(_quote, argv))}",  # The colon keeps a $ from being expanded.
        *(f"Environment={_quote(f'{name}={value}')}" for name, value in env.items()),
        f"EnvironmentFile=-{_secrets_file(config)}",
    ]
    return "\n".join(lines).replace("%", "%%") + "\n"


def _quote(word: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'


def _secrets_file(config: Config) -> Path:
    return config.home / "service.env"


def _warnings(config: Config) -> list[str]:
    warnings = []
    asked = ("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value")
    if not shutil.which("loginctl") or _run(*asked).stdout.strip() != "yes":
        warnings.append("It stops when you log out. Run `loginctl enable-linger` to keep it going.")
    if re.search(r"/agent\.\d+$", os.environ.get("SSH_AUTH_SOCK", "")):
        warnings.append(
            "Your SSH agent's socket is gone after this login. Start the agent on a fixed path"
            " (`ssh-agent -a`), and run this command again."
        )
    wanted = {name for project in config.projects.values() for name in project.pass_env}
    wanted |= {agent.api.key_env for agent in config.agents.values() if agent.api}
    file = _secrets_file(config)
    given = re.findall(r"(?m)^\s*(\w+)\s*=", read_text(file, 2**20)) if file.exists() else []
    if missing := sorted(wanted & set(os.environ) - set(given)):
        warnings.append(
            f"The service cannot see {', '.join(missing)}. Put NAME=value lines in {file},"
            " and run this command again."
        )
    return warnings


def _need_manager() -> None:
    if not shutil.which("systemctl") or _run("systemctl", "--user", "show-environment").returncode:
        raise RadarError(
            "No systemd user manager answers for this account.",
            "Log in as it directly (on WSL, set systemd=true in /etc/wsl.conf),"
            " or use `radar run --watch --detach` instead.",
        )


def _systemctl(*arguments: str) -> None:
    done = _run("systemctl", "--user", *arguments)
    if done.returncode:
        cause = f"`systemctl --user {' '.join(arguments)}` failed:\n{done.stderr.strip()}"
        raise RadarError(cause, "`journalctl --user -u 'radar*'` says more.")


def _run(*argv: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
