"""Real packages, downloaded once and then served on loopback as a Python and an npm registry."""

import base64
import hashlib
import json
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.repos import write

WHEELS = ("pytest==8.3.4", "colorama", "hatchling", "editables", "inflection==0.5.1", "six==1.16.0")
TARBALLS = ("ms@2.1.3", "is-number@7.0.0")

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "packages"


def download():
    stamp = CACHE / hashlib.sha256(repr((WHEELS, TARBALLS)).encode()).hexdigest()
    if not stamp.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", *WHEELS]
        for argv in (pip, ["npm", "pack", "--silent", *TARBALLS]):
            subprocess.run(argv, cwd=CACHE, check=True)
        stamp.touch()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def mirror(folder):
    """Gives the files that point a home folder's package managers at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for wheel in CACHE.glob("*.whl"):
            project = folder / "simple" / wheel.name.partition("-")[0].replace("_", "-").lower()
            project.mkdir(parents=True, exist_ok=True)
            (project / wheel.name).symlink_to(wheel)
        for tarball in CACHE.glob("*.tgz"):
            (folder / tarball.name).symlink_to(tarball)
            write(folder, _listing(tarball, url))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {
                ".npmrc": f"registry={url}/\n",
                ".config/uv/uv.toml": f'[[index]]\nurl = "{url}/simple"\ndefault = true\n',
            }
        finally:
            server.shutdown()


def _listing(tarball, url):
    with tarfile.open(tarball) as archive:
        package = json.load(archive.extractfile("package/package.json"))
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    package["dist"] = {"tarball": f"{url}/{tarball.name}", "integrity": f"sha512-{digest}"}
    name, version = package["name"], package["version"]
    listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: package}}
    return {name: json.dumps(listing)}
