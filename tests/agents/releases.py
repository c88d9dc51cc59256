"""Two consecutive source releases of cachetools (Thomas Kemmer, MIT licence), from PyPI."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.agents import CACHE

OLD, NEW = "5.4.0", "5.5.0"


def _archive(version):
    return CACHE.with_name("releases") / f"cachetools-{version}.tar.gz"


def download():
    for version in (OLD, NEW):
        archive = _archive(version)
        if not archive.exists():
            archive.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
                options = ("--no-deps", "--no-binary=cachetools", "--dest", folder)
                pip = (sys.executable, "-m", "pip", "download", "-q", *options)
                subprocess.run([*pip, f"cachetools=={version}"], check=True)
                Path(folder, archive.name).replace(archive)


def wheels():
    """A folder with a package that cachetools does not depend on."""
    folder = CACHE.with_name("releases") / "wheels"
    if not any(folder.glob("*.whl")):
        pip = (sys.executable, "-m", "pip", "download", "-q", "--dest", folder)
        subprocess.run([*pip, "typing_extensions==4.12.2"], check=True)
    return folder


def files(version, under=""):
    with tarfile.open(_archive(version)) as tar:
        named = {member.name.partition("/")[2]: member for member in tar if member.isfile()}
        wanted = [name for name in named if name.startswith(under) and ".egg-info" not in name]
        return {name: tar.extractfile(named[name]).read().decode() for name in wanted}
