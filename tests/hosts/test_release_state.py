"""What the release left on a host: keepers at work, dead ones, and trees with their installs."""

from tests.night.stage import Cue, history, on_hosts, on_main, task
from tests.support.sshd import end_processes_under


def test_a_dead_keepers_work_is_saved_and_a_live_one_is_inspected_and_stopped(fleet, sshd, upgrade):
    server = sshd.start()
    on_hosts(fleet, server)
    fleet.obedient(keep=None)  # which the release does not know
    fleet.project(setup="echo yes >installed")
    cue = Cue(fleet)
    for name in ("a", "b"):
        task(fleet, f"cat installed >>{name}; {cue}", f"test -s {name}")
    fleet.radar("dispatch", "T1")
    cue.reached()
    end_processes_under(server.dir)
    fleet.radar("dispatch", "T2")
    cue.reached(2)
    upgrade()
    assert fleet.json("inspect", "T2")["endpoint"] == "alive"
    fleet.radar("recover", "T2")
    cue.give()
    fleet.run()
    assert (history(fleet, "T1")[0], history(fleet, "T2")[0]) == ("host_lost", "stopped")
    assert (on_main(fleet, "a"), on_main(fleet, "b")) == ("yes\nyes", "yes\nyes")
    assert not (fleet.repo / "installed").exists()
