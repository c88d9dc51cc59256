"""What would spoil the night on one host, found by doing there what a run would do."""

import os
import re
import shlex
from collections.abc import Mapping

import anyio
from anyio.to_thread import run_sync

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.agents.confinement import BUBBLEWRAP_CHECK, BUBBLEWRAP_FIX
from radar_fleet.config import Agent, Config, Host, Project
from radar_fleet.coordinator.dispatch import probe_launch
from radar_fleet.coordinator.dispatch.ladder import agent_order
from radar_fleet.errors import RadarError
from radar_fleet.hosts import streams
from radar_fleet.hosts.link import Link, connect, launcher_of
from radar_fleet.operations.doctor.laptop_checks import Finding, Level, gigabytes, last_words
from radar_fleet.protocol import Event, HostFacts, Launch
from radar_fleet.system.git import Git

PATIENCE = 60.0  # seconds for a small command, or for a turn in Slurm's queue
LOGOUT = 2.0  # seconds in which a host that ends a session's processes has done so

_INSTALL = "Install it there, or set the host's `path`."
_LINGER = 'test -e "/var/lib/systemd/linger/$(id -un)"'


class HostCheck:
    """`findings` and `facts` hold what has been learnt so far."""

    def __init__(self, config: Config, fleet: str, host: Host) -> None:
        self.config, self.fleet, self.host = config, fleet, host
        self.findings: list[Finding] = []
        self.facts: HostFacts | None = None
        self.error: RadarError | None = None  # why it could not be reached

    def _found(self, check: str, level: Level, text: str, fix: str = "") -> None:
        self.findings.append(Finding(f"host {self.host.name}", check, level, text, fix))

    async def run(self, projects: Mapping[str, Project] = {}, chosen: str | None = None) -> None:
        """`chosen` is the one of `projects` whose setup and check are to be run there."""
        host = self.host
        try:
            with probe_launch.empty_repository() as (git, commit):
                async with connect(probe_launch.unqueued(host), self.fleet) as link:
                    self.facts = link.facts
                    await self._way()
                    self._machine(link.facts)
                    await self._account(link)
                    await self._agents(link, git, commit)
                works = await self._launcher(git, commit)
            if chosen and works:
                async with connect(host, self.fleet) as link:
                    await self._project(link, projects[chosen], dict(projects))
        except RadarError as error:
            self.error = None if self.facts else error
            self._found("link", "fail", error.cause, error.fix)

    async def _way(self) -> None:
        host, way = self.host, str(self.host.transport)
        if host.is_local:
            return
        if way == "asyncssh":
            from radar_fleet.hosts.ssh import differences  # asyncssh is slow to import

            if found := await run_sync(differences, host):
                way = f"openssh, as {'; '.join(found)}"
        self._found("link", "ok", f"{streams.destination(host)}, over {way}")

    def _machine(self, facts: HostFacts) -> None:
        host = self.host
        self._found("tools", "ok", f"Python {facts['python']}, git {facts['git']}")
        if not facts["psutil"]:
            text = "psutil is missing, so `radar inspect` lists no processes there."
            fix = f"Install pip there and run `radar host add {host.name}`, or install psutil."
            self._found("psutil", "warn", text, fix)
        for check, free, least, fix in (
            ("disk", facts["disk_free"], host.min_disk_mb, "Run `radar gc`, or change its `dir`."),
            ("memory", facts["memory_free"], host.min_memory_mb, "End what else runs there."),
        ):
            if free < least << 20:
                text = f"{gigabytes(free)} is free, and nothing starts below {least:,} MB."
                self._found(check, "fail", text, f"{fix} `min_{check}_mb` sets that floor.")
            else:
                self._found(check, "ok", f"{gigabytes(free)} free")
        if host.drain:
            fix = f"Run `radar host drain {host.name} --undo`."
            self._found("drain", "warn", "It takes no new work.", fix)

    async def _account(self, link: Link) -> None:
        if not self.host.is_local and await _succeeds(link, 'test "$(id -u)" = 0'):
            fix = "Give them an account of their own, as ansible/playbook.yml does."
            self._found("account", "warn", "Agents run as root there.", fix)

    async def _sandbox(self, link: Link, name: str) -> None:
        """On this machine, the laptop's own checks have tried it."""
        checks = " || ".join(filter(None, (TRAITS[name].sandbox_check, BUBBLEWRAP_CHECK)))
        if not self.host.is_local and not await _succeeds(link, checks):
            text = f"No sandbox can start there, so {name} runs unconfined, with the user's rights."
            self._found("sandbox", "warn", text, BUBBLEWRAP_FIX)

    async def _agents(self, link: Link, git: Git, commit: str) -> None:
        config, usable = self.config, False
        for agent in map(config.agent, agent_order(config)):
            if agent.command:
                usable |= await self._command_agent(link, agent.name, agent.command)
            elif agent.name in link.facts["agents"]:
                usable |= await self._login(link, agent, git, commit)
                await self._sandbox(link, agent.name)
            elif config.agent_order or agent.name in config.agents:
                self._found(agent.name, "warn", "It is not on the PATH there.", _INSTALL)
        if not usable:
            fix = f"Install one of {', '.join(TRAITS)} there, and log it in."
            self._found("agents", "fail", "No agent can work there.", fix)

    async def _command_agent(self, link: Link, name: str, command: str) -> bool:
        # Any other first word may be an assignment, or a file of the project.
        program = re.match(r"\s*(~?/[\w./+-]+|[\w.+-]+)(?=\s|$)", command)
        own_path = "PATH" in self.config.agent(name).env
        if program and not own_path and not await _succeeds(link, f"type -- {program[1]}"):
            text = f"Its command starts with {program[1]}, not found there."
            self._found(name, "warn", text, _INSTALL)
            return False
        self._found(name, "ok", "a command of your own")
        return True

    async def _login(self, link: Link, agent: Agent, git: Git, commit: str) -> bool:
        """Asked where the agent will run, and there a paid key is no login."""
        traits, there = TRAITS[agent.name], self._there
        check, problem, fix = traits.login_check, "is not logged in", there(traits.login_fix)
        key = agent.api.key_env if agent.api else None
        if key:
            check = ":" if key in os.environ else f"printenv {shlex.quote(key)}"
            problem, fix = f"has no {key}", "Export it here, before you start a run."
        script = f"{agent.name} --version 2>&1 || exit 99; ({check}) >/dev/null 2>&1 || exit 1"
        launch = probe_launch.as_agent(self.config, self.host, agent.name, script, commit, PATIENCE)
        await link.launch(launch, git)
        ending = (await probe_launch.until(link, launch))["data"]
        said = ending["message"].strip()
        version = said.partition("\n")[0][:60] or agent.name
        if ending["exit_code"] == 0:
            self._found(agent.name, "ok", f"{version}, {f'with {key}' if key else 'logged in'}")
        elif ending["exit_code"] == 1:
            self._found(agent.name, "warn", f"{version} {problem}.", fix)
        else:
            text = f"It does not start:\n{last_words(said or ending['detail'])}"
            self._found(agent.name, "warn", text, there(f"{agent.name} --version"))
        return bool(ending["exit_code"] == 0)

    def _there(self, command: str) -> str:
        where = "" if self.host.is_local else f" after `{streams.ssh_hint(self.host)}`"
        return f"Run `{command}`{where}."

    async def _launcher(self, git: Git, commit: str) -> bool:
        """Start a small edit, log out, come back, and see that it still runs and can be saved."""
        host = self.host
        edit = "echo > edited; echo done; exec sleep 600"
        launch = probe_launch.describe(edit, commit, 5 * PATIENCE)
        async with connect(host, self.fleet) as link:
            await probe_launch.clear_away(link)
            await link.launch(launch, git)
            if not (event := await self._wait_for_start(link, launch, "step")):
                return False
            if event["kind"] == "ended":
                fix = event["data"]["fix"] or "Mend that, or change the host's `launcher`."
                self._found("launch", "fail", event["data"]["detail"], fix)
                return False
        await anyio.sleep(0 if host.is_local else LOGOUT)
        async with connect(host, self.fleet) as link:
            await link.follow({launch["attempt"]: event["seq"]})
            await link.stop(launch["attempt"], "stop")
            ending = (await probe_launch.until(link, launch))["data"]
            scope = launcher_of(host) == "systemd"
            lingers = not scope or host.is_local or await _succeeds(link, _LINGER)
        if ending["outcome"] != "stopped" or ending["exit_code"] is None:
            then = f"Then run `radar host add {host.name} --launcher systemd` here."
            fix = f"{self._there('loginctl enable-linger')} {'' if scope else then}".strip()
            self._found("launch", "fail", "The host ends what runs when its user logs out.", fix)
        elif not lingers:
            text = "The account does not linger, so its scopes end soon after its last logout."
            self._found("launch", "fail", text, self._there("loginctl enable-linger"))
        elif not ending["commit"]:
            text = f"A small edit could not be saved. {ending['detail']}"
            self._found("launch", "fail", text, "Update git there, or change the host's `dir`.")
        else:
            how = "" if host.is_local else ", outlived a logout"
            self._found("launch", "ok", f"a trial ({launcher_of(host)}) ran{how} and was saved")
        return self.findings[-1].level == "ok"

    async def _wait_for_start(self, link: Link, launch: Launch, kind: str) -> Event | None:
        """None if the trial has been given up, as it is still in a queue."""
        event = await probe_launch.until(link, launch, "queued", kind)
        if event["kind"] != "queued":
            return event
        with anyio.move_on_after(PATIENCE):
            return await probe_launch.until(link, launch, kind)
        await link.stop(launch["attempt"], "stop")
        await probe_launch.until(link, launch)
        text = f"A trial was still {event['data']['detail']} after {PATIENCE:g} s, and was dropped."
        self._found("launch", "warn", text, "Try again later, or see to its `slurm_options`.")
        return None

    async def _project(self, link: Link, project: Project, projects: dict[str, Project]) -> None:
        git = Git(project.path)
        commit = await run_sync(git.text, "rev-parse", f"refs/heads/{project.branch}")
        about = (self.config, self.host, link.facts, project, projects)
        command = f"exec 2>&1\n{project.check or ''}"
        launch = await run_sync(probe_launch.in_project, *about, commit, command)
        await link.launch(launch, git)
        if not (event := await self._wait_for_start(link, launch, "started")):
            return
        if event["kind"] != "ended":
            event = await probe_launch.until(link, launch)
        ending = event["data"]
        if ending["outcome"] == "finished":
            self._found(project.name, "ok", f"its setup{' and check' * bool(project.check)} passed")
            return
        what = "The project's check fails there. " * (ending["outcome"] != "fault")
        said = last_words(ending["message"])
        text = f"{what}{last_words(ending['detail'])}\n{said}".strip()
        fix = ending["fix"] or "Install what it needs there, or see to the project's `setup`."
        self._found(project.name, "fail", text, fix)


async def _succeeds(link: Link, command: str) -> bool:
    return (await link.run(command, PATIENCE))[0] == 0
