"""Running a short command, such as a probe or a question to a scheduler."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

TIMED_OUT, CANNOT_RUN = 124, 127  # as timeout(1) and shells have them


def run(
    argv: Sequence[str],
    env: Mapping[str, str] | None = None,
    *,
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float = 60,
) -> tuple[int, str]:
    """The exit code and both outputs. A pipe would wait for whatever the command leaves running."""
    with open(os.memfd_create("output"), "w+b") as output:
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
            process.communicate(stdin, timeout)
        except FileNotFoundError:
            return CANNOT_RUN, f"{argv[0]} is not on PATH"
        except OSError as error:
            return CANNOT_RUN, f"{argv[0]} cannot be run: {error.strerror}"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return TIMED_OUT, f"{argv[0]} did not answer within {timeout:g} s"
        output.seek(0)
        return process.returncode, output.read().decode(errors="replace").strip()
