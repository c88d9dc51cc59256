"""The first thing a host runs. It arrives on standard input, before any other code is there.

Any Python 3 must be able to read this file, so that an old one can say that it is too old.
"""

import os
import sys

MARKER = b"\n--radar-fleet-link--"


def say(word: str) -> None:
    os.write(1, MARKER + word.encode() + b"\n")


def unpack(code: str) -> None:
    import io
    import shutil
    import tempfile
    import zipfile

    say("send")
    archive = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
    draft = tempfile.mkdtemp(dir=os.path.dirname(code))
    try:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
        os.chmod(os.path.join(draft, "bin", "radar"), 0o700)
        for folder, _, names in os.walk(draft):
            for name in names:  # or a power cut could leave empty files under a good name
                with open(os.path.join(folder, name)) as file:
                    os.fsync(file.fileno())
        os.rename(draft, code)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if not os.path.isdir(code):  # another link may have been quicker
            raise


def main(folder: str, digest: str) -> None:
    if sys.version_info < (3, 10) or sys.platform != "linux":
        say("unfit Python " + sys.version.split()[0] + " on " + sys.platform)
        return
    root = os.path.abspath(os.path.expanduser(folder))
    code = os.path.join(root, "code", digest)
    try:
        if not os.path.isdir(code):
            os.makedirs(root, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(code), 0o700, exist_ok=True)
            unpack(code)
        os.utime(code)
    except OSError as error:
        say("unwritable " + root + ": " + str(error.strerror))
        return
    sys.path.insert(0, code)
    from radar_fleet.worker.resident import serve

    say("ready")
    serve()
