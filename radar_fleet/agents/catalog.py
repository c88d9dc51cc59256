"""The built-in agents by name. An adapter is imported only when its agent runs."""

import importlib
import shutil
from typing import NamedTuple

from radar_fleet.agents.contract import Adapter, Run
from radar_fleet.errors import RadarError


class Traits(NamedTuple):
    login_check: str  # a shell command that exits 0 if the agent has a login
    login_fix: str
    measures_cost: bool
    stagger: float = 2.0  # seconds between starts on a host, which would race to renew a login
    sandbox_check: str | None = None  # a shell command that exits 0 if its own sandbox can start


# With a gateway or a local model Codex needs no login, yet says that it has none.
_CODEX_OWN_PROVIDER = (
    """awk '/^ *model_provider *=/ && !/= *.openai[\\042\\047]/ { own = 1 }"""
    """ /^ *requires_openai_auth *= *true/ { needs = 1 } END { exit !own || needs }'"""
    """ "${CODEX_HOME:-$HOME/.codex}/config.toml" 2>/dev/null"""
)

TRAITS = {
    "claude": Traits(
        login_check="claude auth status",
        login_fix="claude auth login",
        measures_cost=True,
        sandbox_check=(
            "socat -V >/dev/null"
            " && bwrap --ro-bind / / --unshare-net --unshare-pid --proc /proc true"
        ),
    ),
    "codex": Traits(
        login_check=f"{{ codex login status || {_CODEX_OWN_PROVIDER}; }}",
        login_fix="codex login --device-auth",
        measures_cost=False,
        sandbox_check="codex sandbox -- true",
    ),
    "omp": Traits(
        login_check="omp models --json | grep -q '\"id\"'",
        login_fix="omp /login",
        measures_cost=True,
    ),
    "hermes": Traits(
        login_check="hermes config get model.provider",
        login_fix="hermes model",
        measures_cost=False,
    ),
}


def find_agents(path: str) -> list[str]:
    return [name for name in TRAITS if shutil.which(name, path=path)]


def adapter_for(run: Run) -> Adapter:
    name = "command" if run.agent["command"] is not None else run.agent["name"]
    if run.agent["command"] is None and name not in TRAITS:
        raise RadarError(f"There is no agent named {name}.", "Give it a `command`.")
    module = importlib.import_module(f"radar_fleet.agents.{name}")
    adapter: Adapter = getattr(module, name.capitalize())(run)
    return adapter
