"""Every setting with its default. A field's name is its key in the file."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple

LOCAL = "local"

Seconds = Annotated[float, "duration"]
Count = Annotated[int, "zero allowed"]

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Project(NamedTuple):
    name: str
    path: Path
    branch: str | None = None  # None: the branch that was current when the project was first used
    setup: str | None = None  # None: inferred from a lockfile
    check: str | None = None
    recheck: Count = 20
    copy: tuple[str, ...] = ()
    env: Mapping[str, str] = _EMPTY
    pass_env: tuple[str, ...] = ()
    sandbox_read: tuple[Path, ...] = ()
    deliver: Literal["merge", "review"] = "merge"
    push: str | None = None  # the remote to fast-forward after publishing
    hosts: tuple[str, ...] = ()  # empty: any host
    max_file_mb: int = 10


class Host(NamedTuple):
    name: str
    ssh: str | None = None  # None: the host's name, unless that is "local"
    ssh_config: Path | None = None
    transport: Literal["asyncssh", "openssh"] = "asyncssh"
    slots: int = 4
    dir: str = "~/.radar-worker"
    path: str | None = None  # PATH for agents; None: what the user's terminal has there
    python: str = "python3"
    launcher: Literal["process", "systemd", "slurm"] = "process"
    memory_max: str | None = None
    cpu_quota: str | None = None
    slurm_options: tuple[str, ...] = ()
    min_memory_mb: Count = 512
    min_disk_mb: Count = 1024
    drain: bool = False

    @property
    def is_local(self) -> bool:
        return self.name == LOCAL and self.ssh is None


class Api(NamedTuple):
    provider: str
    key_env: str
    budget_usd: float


class Agent(NamedTuple):
    name: str
    command: str | None = None  # None: one of the built-in four
    model: str | None = None
    env: Mapping[str, str] = _EMPTY
    keep: tuple[str, ...] = ()  # not paths yet, since ~ is the home on each host
    api: Api | None = None
    yolo: bool = False
    max_parallel: int | None = None
    stagger: Annotated[float, "duration", "zero allowed"] | None = None


class Notify(NamedTuple):
    urls: tuple[str, ...] = ()
    command: str | None = None


class Config(NamedTuple):
    home: Path
    agent_order: tuple[str, ...] = ()  # empty: the configured agents, then those found
    verify_slots: int = 4
    verify_timeout: Seconds = 20 * 60
    lease: Seconds = 10 * 60
    stall_after: Seconds = 10 * 60
    deadline: Seconds = 2 * 60 * 60
    give_up_after: Seconds = 30 * 60
    sandbox: Literal["on", "off"] = "on"
    projects: Mapping[str, Project] = _EMPTY
    hosts: Mapping[str, Host] = _EMPTY  # holds `local` while no other is configured
    agents: Mapping[str, Agent] = _EMPTY
    notify: Notify = Notify()

    @property
    def file(self) -> Path:
        return self.home / "config.toml"

    @property
    def last_good_file(self) -> Path:
        return self.home / "last-good" / "config.toml"

    def agent(self, name: str) -> Agent:
        return self.agents.get(name) or Agent(name)
