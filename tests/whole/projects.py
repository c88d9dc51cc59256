"""A uv, an npm and a Cargo project. Feature N of each is a function that has to return N."""

import json
from typing import NamedTuple


class Project(NamedTuple):
    name: str
    features: range  # also the numbers of their tasks
    install: str  # what its owner ran in the checkout
    check: str
    files: dict
    accept: str  # here and below, @ stands for the feature's number
    source: tuple[str, str]  # a path and its text, where VALUE stands for what it returns
    test: tuple[str, str]

    def command(self, n):
        return self.accept.replace("@", str(n))

    def code(self, n, value):
        path, text = (part.replace("@", str(n)) for part in self.source)
        return {path: text.replace("VALUE", str(value))}

    def tests(self, n, value):
        path, text = (part.replace("@", str(n)) for part in self.test)
        return {path: text.replace("VALUE", str(value))}

    def tree(self):
        """Feature 0 works, and is what `check` tests."""
        files = {**self.files, "CHANGES.md": "# Changes\n"}
        for n in (0, *self.features):
            files |= self.code(n, 0) | self.tests(n, n)
        return files


_PYPROJECT = """\
[project]
name = "shop"
version = "0.1.0"
requires-python = ">=3.11"
dependencies = ["inflection"]

[dependency-groups]
dev = ["pytest"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""

SHOP = Project(
    "shop",
    range(1, 19),
    "uv sync",
    "uv run pytest -q tests/test_f0.py",
    {
        "pyproject.toml": _PYPROJECT,
        ".gitignore": ".venv\n__pycache__\n",
        "src/shop/__init__.py": "",
    },
    "uv run pytest -q tests/test_f@.py",
    ("src/shop/f@.py", "import inflection\n\n\ndef f():\n    return VALUE\n"),
    ("tests/test_f@.py", "from shop.f@ import f\n\n\ndef test_f():\n    assert f() == VALUE\n"),
)

_PACKAGE = {"name": "site", "scripts": {"test": "node --test"}, "dependencies": {"ms": "^2.1.3"}}

SITE = Project(
    "site",
    range(19, 34),
    "npm install --no-audit",
    "npm test -- test/f0.test.js",
    {"package.json": json.dumps(_PACKAGE, indent=2), ".gitignore": "node_modules\n"},
    "npm test -- test/f@.test.js",
    ("lib/f@.js", "module.exports = () => require('ms')('VALUE');\n"),
    (
        "test/f@.test.js",
        "const assert = require('node:assert');\n"
        "require('node:test')('f@', () => assert.equal(require('../lib/f@')(), VALUE));\n",
    ),
)

_CRATE = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
_METER = range(34, 41)

METER = Project(
    "meter",
    _METER,
    "cargo build",
    "cargo test --test f0",
    {
        "Cargo.toml": _CRATE.format("meter") + '\n[dependencies]\nunits = { path = "units" }\n',
        "units/Cargo.toml": _CRATE.format("units"),
        "units/src/lib.rs": "pub const ONE: u32 = 1;\n",
        "src/lib.rs": "".join(f"pub mod f{n};\n" for n in (0, *_METER)),
        ".gitignore": "/target\n",
    },
    "cargo test --test f@",
    ("src/f@.rs", "pub fn f() -> u32 {\n    VALUE * units::ONE\n}\n"),
    ("tests/f@.rs", "#[test]\nfn f() {\n    assert_eq!(meter::f@::f(), VALUE);\n}\n"),
)

PROJECTS = (SHOP, SITE, METER)
FEATURES = [n for project in PROJECTS for n in project.features]


def project_of(n):
    return next(project for project in PROJECTS if n in project.features)
