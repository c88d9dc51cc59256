"""Choosing what confines an agent, and saying so."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from radar_fleet.agents.catalog import TRAITS
from radar_fleet.agents.contract import Confined
from radar_fleet.agents.exit_words import shorten
from radar_fleet.environment import sandbox
from radar_fleet.protocol import Launch
from radar_fleet.system.commands import run

BUBBLEWRAP_CHECK = "bwrap --ro-bind / / --unshare-pid --unshare-ipc --proc /proc --dev /dev true"
BUBBLEWRAP_FIX = "Install bubblewrap there, and allow user namespaces."
SETTINGS_IN_TREE = (".claude", ".codex")

# Tests fetch packages, and these tools fail if they cannot write their caches.
_CACHES = (
    *(".cache", ".npm", ".bun/install/cache", ".local/share/pnpm/store", ".yarn/berry"),
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches"),
)


def choose(launch: Launch, local: bool, env: Mapping[str, str], folder: Path) -> Confined:
    """On the laptop, radar's sandbox. On a host, the agent's own, or else radar's."""
    agent, by_radar = launch["agent"], Confined("radar", "It runs in radar's sandbox.")
    if local and launch["confine"]:
        return by_radar
    own_check = TRAITS[agent["name"]].sandbox_check if agent["name"] in TRAITS else None
    if own_check and agent["yolo"]:
        return Confined("nothing", "Its commands run unconfined, as `yolo` asks.")
    if own_check and run(["sh", "-c", own_check], env, cwd=folder)[0] == 0:
        return Confined("itself", "Its commands run in its own sandbox.")
    if not launch["confine"]:
        return Confined("nothing", "Its commands run unconfined, as the settings ask.")
    if (said := sandbox.trouble()) is None:
        return by_radar
    why = f"no sandbox can start ({shorten(' '.join(said.split()), 200)})"
    return Confined("nothing", f"Its commands run unconfined: {why}. {BUBBLEWRAP_FIX}")


def writable_folders(env: Mapping[str, str], scratch: Path, *more: Path) -> list[str]:
    """What commands must write besides the tree: to commit, to use `radar`, to fetch packages."""
    home = Path(env["HOME"])
    for always in _CACHES[:2]:
        (home / always).mkdir(exist_ok=True)
    caches = [home / name for name in _CACHES if (home / name).is_dir()]
    own = (*more, scratch, Path(env.get("TMPDIR", scratch)))
    return [str(folder.resolve()) for folder in (*own, *caches)]


def like_own_sandbox(argv: Sequence[str], tree: Path, writable: Sequence[str]) -> list[str]:
    """`argv` with the rights that an agent's own sandbox gives: to read all, and to write these.

    The agent's own process is outside that sandbox, and runs what its settings and git's name.
    The sockets in /run would run commands outside too.
    """
    mounts = sandbox.Mounts({Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)})
    for path in (Path("/run"), *(tree / name for name in SETTINGS_IN_TREE)):
        mounts.add(path, "--tmpfs")
    for path in (Path("/"), Path("/etc/resolv.conf").resolve(), tree / ".git"):
        mounts.bind(path, path)
    for path in (tree, *map(Path, writable)):
        mounts.bind(path, path, writable=True)
    return sandbox.command(*mounts.options(), "--chdir", str(tree), "--", *argv)
