"""Setting a fleet up with the real agent binaries and a scripted model."""

import psutil

from tests.support.agents import agent_path, log_in


def use_locally(fleet, models):
    """Run these agents, each logged in to its model, on `local`: inside radar's sandbox."""
    for name, model in models.items():
        log_in(name, fleet.root / "user", model)
        fleet.configure(agents={name: {"stagger": 0}})
    fleet.env["PATH"] = agent_path(*models)
    fleet.configure(agent_order=list(models))


def running(argument):
    """The processes that have this very argument."""
    return [p for p in psutil.process_iter(["cmdline"]) if argument in (p.info["cmdline"] or ())]
