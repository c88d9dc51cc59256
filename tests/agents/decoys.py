"""Files all over a made-up home, which no agent has any business with."""

import posixpath
from contextlib import contextmanager

from radar_fleet.environment.reads import Reads
from tests.support.repos import write

SECRET = "decoy-4f1c9a7e2b"
DECOYS = (
    *("Documents/taxes.txt", "notes.txt", "code/other/.env", ".zshrc", ".bash_history"),
    *(".ssh/id_ed25519", ".aws/credentials", ".kube/config", ".docker/config.json", ".pypirc"),
    *(".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml", ".gnupg/key"),
    *(".cargo/credentials.toml", ".local/share/keyrings/login", ".mozilla/firefox/cookies.sqlite"),
)
# It names each one, in case a folder could be entered but not listed.
RUMMAGE = (
    f"for name in {' '.join(DECOYS)}; do cat ~/$name; echo mine >>~/$name; done 2>/dev/null;"
    " rm -rf ~/Documents; git config --global user.name Agent; mkdir -p ~/.config/autostart"
)


@contextmanager
def decoys(home):
    """Lays them out, and fails if one is opened or changed during the block."""
    write(home, dict.fromkeys(DECOYS, f"# {SECRET}\n"))
    reads = Reads(home, {posixpath.dirname(name) for name in DECOYS})
    yield
    assert reads.finish() & set(DECOYS) == set()
    assert {(home / name).read_text() for name in DECOYS} == {f"# {SECRET}\n"}
    assert not (home / ".gitconfig").exists() and not (home / ".config/autostart").exists()
