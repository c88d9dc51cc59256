"""Learning a host's key with ssh itself, so that it is stored just as ssh would store it."""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from radar_fleet.config.settings import Host
from radar_fleet.errors import HostError
from radar_fleet.hosts import openssh, streams

# The key is shown before any login, and none is tried with a machine that is not trusted yet.
_ONLY_LOOK = (
    *("StrictHostKeyChecking=accept-new", "UpdateHostKeys=no", "CheckHostIP=no"),
    *("PreferredAuthentications=none", "ControlPath=none"),
)


class Offer(NamedTuple):
    target: str
    kind: str  # such as "ED25519"
    fingerprint: str
    line: bytes  # for `file`, with the name hashed if the user's config says so
    file: Path


def first_unknown(host: Host) -> Offer | None:
    """The first key on the way to the host that nobody has confirmed. Raises if one has changed."""
    earlier: list[str] = []
    for target, settings in openssh.route(host):
        jumps = [f"ProxyJump={','.join(earlier)}"] if earlier else []
        if offer := _look(host, target, _files(settings), jumps):
            return offer
        earlier.append(target)
    return None


def trust(offer: Offer) -> None:
    offer.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(offer.file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b") as file:
        known = file.read()
        file.write(b"\n" * (known[-1:] not in b"\n") + offer.line)


def _files(settings: dict[str, str]) -> list[str]:
    """`ssh -G` parts the paths with spaces, which a path may hold too."""
    listed = re.split(r" (?=[/~])", settings.get("userknownhostsfile", "none"))
    return [os.path.expanduser(path) for path in listed if path not in ("none", os.devnull)]


def _look(host: Host, target: str, files: list[str], options: list[str]) -> Offer | None:
    with tempfile.TemporaryDirectory(prefix="radar-") as folder:
        new = Path(folder, "known_hosts")  # ssh adds to the first of its files
        quoted = " ".join(f'"{path}"'.replace("%", "%%") for path in (new, *files))
        options = [*options, *_ONLY_LOOK, f"UserKnownHostsFile={quoted}"]
        said = openssh.run([*streams.ssh_argv(host._replace(ssh=target), *options), "true"]).stderr
        if streams.tells_of_changed_key(said):
            raise streams.changed_key(host, target)
        if not new.exists():
            return None
        if not files:
            raise HostError(
                f"Your SSH config keeps no host key for {target}, and radar always checks it.",
                "Give that host a real file as its UserKnownHostsFile.",
            )
        _, fingerprint, *_, kind = openssh.run(["ssh-keygen", "-l", "-f", str(new)]).stdout.split()
        return Offer(target, kind.strip("()"), fingerprint, new.read_bytes(), Path(files[0]))
