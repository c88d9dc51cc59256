"""Trunk's version of a Python test file, plus the new tests and fixtures that a command needs."""

import ast
import re
from collections.abc import Collection

# Names that a runner acts on by itself, and so would change how the old tests run.
_MAGIC = re.compile(r"pytest|collect_ignore|load_tests|(set|tear)_?(up|down)|__|run$", re.I)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def new_tests(old: str, new: str) -> set[str]:
    """Names of tests in `new` only."""
    before, after = (set(re.findall(r"(?:def|class) ([Tt]est\w+)", text)) for text in (old, new))
    return after - before


def with_new_tests(old: str, new: str, command: str | None, taken: Collection[str] = ()) -> str:
    """With no `command`, all new tests. `taken` are names that the old ones get from elsewhere."""
    try:
        kept, brought = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError):
        return old
    unasked = new_tests(old, new) - set(re.findall(r"\w+", command)) if command else set()
    used = {*re.findall(r"\w+", old), *taken}
    return ast.unparse(kept) if _add(kept.body, brought.body, used, unasked) else old


def _add(kept: list[ast.stmt], brought: list[ast.stmt], used: set[str], unasked: set[str]) -> bool:
    classes = {node.name: node for node in kept if isinstance(node, ast.ClassDef)}
    # Before `if __name__ == "__main__"`, where there is one.
    end = len(kept) - (bool(kept) and ast.unparse(kept[-1]).startswith("if __name__"))
    added: list[ast.stmt] = []
    grew = False
    for node in brought:
        if isinstance(node, ast.ClassDef) and node.name in classes:
            grew |= _add(classes[node.name].body, node.body, used, unasked)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [a for a in node.names if _is_fresh(a.asname or a.name, used)]
            if node.names and getattr(node, "module", "") != "__future__":
                added.append(node)
        elif (name := _defined(node)) and name not in unasked and _is_fresh(name, used):
            added.append(node)
    kept[end:end] = added
    return grew or bool(added)


def _is_fresh(name: str, used: set[str]) -> bool:
    return name not in used and name != "*" and (name == "pytest" or not _MAGIC.match(name))


def _defined(node: ast.stmt) -> str | None:
    """The one name that a statement binds, if that is all it does."""
    if isinstance(node, _DEFINITIONS):
        decorators = " ".join(map(ast.unparse, node.decorator_list))
        return None if re.search(r"autouse|\bname=", decorators) else node.name
    if isinstance(node, ast.Assign) and not any(isinstance(n, ast.Call) for n in ast.walk(node)):
        (target, *others) = node.targets
        return target.id if isinstance(target, ast.Name) and not others else None
    return None
