"""Saying so when a check seems to miss a file that the user has and it does not."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from radar_fleet.gate.checks.check_sandbox import CheckSandbox
from radar_fleet.gate.checks.check_trees import CheckTree

_MISSING = re.compile(
    r"^.*(?:No such file|No module named|Cannot find (?:module|package)|ENOENT|couldn't read).*$",
    re.M | re.I,
)


def hints(sandbox: CheckSandbox, tree: CheckTree, output: str) -> Iterator[str]:
    lines = "\n".join(_MISSING.findall(output)[-20:])
    if not lines:
        return
    checkout = sandbox.checkout
    words = set(re.findall(r"[\w.-]+", lines))
    modules = {word.rpartition(".")[2] for word in words}
    for name in checkout.untracked:
        path = Path(name)
        is_named = path.name in words or (
            path.suffix in (".py", ".js", ".so") and path.name.partition(".")[0] in modules
        )
        if is_named and name not in checkout.environments and not (tree.path / name).exists():
            yield f"{name} is in the checkout but not in git. If it is needed, add it to `copy`."
    outside = [Path(word) for word in re.findall(r"(?<![\w.])/[\w./-]+", lines)]
    for name in checkout.environments if "No module named" in lines else ():
        for pointer in (checkout.path / name).glob("lib/python*/site-packages/*editable*"):
            text = pointer.read_text(errors="replace") if pointer.is_file() else ""
            outside += map(Path, re.findall(r"(?:^|')(/[^'\n]+)", text, re.M))
    for path in dict.fromkeys(outside):
        if os.path.exists(path) and not (path.is_relative_to(checkout.path) or sandbox.shows(path)):
            yield f"{path} is outside the sandbox. If it is needed, add it to `sandbox_read`."
