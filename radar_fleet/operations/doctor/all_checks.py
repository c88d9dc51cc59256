"""All of `radar doctor`: this machine, the registry, the projects and every host."""

import shlex
from collections.abc import Sequence

import anyio
from anyio.to_thread import run_sync

from radar_fleet.config import Project
from radar_fleet.coordinator.dispatch import budget
from radar_fleet.errors import RadarError
from radar_fleet.gate.checks.checker import Checker
from radar_fleet.operations.doctor import laptop_checks
from radar_fleet.operations.doctor.host_checks import HostCheck
from radar_fleet.operations.doctor.laptop_checks import LAPTOP, Finding
from radar_fleet.operations.hosts import named
from radar_fleet.operations.projects import choose_project
from radar_fleet.registry import fleet, pauses
from radar_fleet.registry.coordinator_lock import coordinator_pid
from radar_fleet.repo.store import store_of
from radar_fleet.session import Session

HOSTS_AT_ONCE = 8  # a jump host's sshd drops connections once ten are logging in


async def check_everything(
    session: Session, project_name: str | None, host_names: Sequence[str]
) -> list[Finding]:
    config = session.config
    hosts = [named(config, name) for name in dict.fromkeys(host_names or config.hosts)]
    chosen = await choose_project(session, project_name) if project_name else None
    projects = {**config.projects, **await session.projects()}
    findings = [*laptop_checks.quick_checks(config), await run_sync(laptop_checks.sleep_check)]
    can_check = all(finding.level != "fail" for finding in findings)
    if session.problem:
        findings.append(Finding.failure(LAPTOP, "settings", session.problem))
    findings += await _registry(session)
    for project in projects.values():
        findings += laptop_checks.project_checks(project)
        if chosen and chosen.name == project.name and can_check:
            findings.append(await _in_sandbox(session, chosen))
        elif not chosen:
            findings.append(_untried(project) if project.check else _without_check(project))

    fleet_id, turns = await fleet.fleet_id(session.registry), anyio.Semaphore(HOSTS_AT_ONCE)
    checks = [HostCheck(config, fleet_id, host) for host in hosts]

    async def look(check: HostCheck) -> None:
        name = check.host.name
        works_there = chosen and name in (chosen.hosts or [name])
        async with turns:
            await check.run(projects, chosen.name if chosen and works_there else None)
        await remember(session, check)

    async with anyio.create_task_group() as group:
        for check in checks:
            group.start_soon(look, check)
    findings += [finding for check in checks for finding in check.findings]
    return [*findings, *laptop_checks.unconfigured(config, projects.values())]


async def remember(session: Session, check: HostCheck) -> None:
    """For `host list` and `status`. A running coordinator knows better."""
    if coordinator_pid(session.config.home):
        return
    async with session.registry.transaction() as tx:
        if check.facts:
            await fleet.host_reached(tx, check.host.name, check.facts)
        elif check.error:
            await fleet.host_failed(tx, check.host.name, check.error)


async def _registry(session: Session) -> list[Finding]:
    db, home = session.registry, session.config.home
    if damage := await db.damage():
        fix = f"Stop radar, and restore the registry in {home} from a backup."
        return [Finding(LAPTOP, "registry", "fail", f"It is damaged: {damage}", fix)]
    findings = [Finding(LAPTOP, "registry", "ok", f"sound, in {home}")]
    if await fleet.latch(db):
        findings.append(Finding(LAPTOP, "stop", "fail", "The fleet is stopped.", "Run `radar go`."))
    for pause in await pauses.active(db):
        text = f"{pause.resource} is paused: {laptop_checks.last_words(pause.reason)}"
        findings.append(Finding(LAPTOP, "pause", "warn", text, pause.fix or "It ends by itself."))
    try:
        budget.check_measurable(session.config)
    except RadarError as error:
        findings.append(Finding.failure(LAPTOP, "budget", error))
    return findings


async def _in_sandbox(session: Session, project: Project) -> Finding:
    subject, checker = f"project {project.name}", Checker(session.config)
    store = store_of(session.config, project)
    commit = store.checkout.text("rev-parse", f"refs/heads/{project.branch}")
    await run_sync(store.take, [commit])
    try:
        check = await checker.run(project, commit, project.check or "true")
    finally:
        await checker.aclose()
    said = laptop_checks.last_words(check.output)
    if check.result == "error":
        return Finding(subject, "setup", "fail", said, "Mend that, or the project's `setup`.")
    if check.result == "fail":
        text = f"`{project.check}` fails on {project.branch}, as the gate runs it:\n{said}"
        return Finding(subject, "check", "fail", text, "Only work that turns it green will land.")
    if not project.check:
        return _without_check(project)
    return Finding(subject, "check", "ok", f"passes as the gate runs it, in {check.duration:.1f} s")


def _untried(project: Project) -> Finding:
    text, fix = "Its setup and check were not run.", f"Run `radar doctor --project {project.name}`."
    return Finding(f"project {project.name}", "check", "off", text, fix)


def _without_check(project: Project) -> Finding:
    text = "It has none, so work can break the tests that no task's command runs."
    fix = f"Run `radar project add {project.name} {shlex.quote(str(project.path))} --check CMD`."
    return Finding(f"project {project.name}", "check", "warn", text, fix)
