"""One small shop in five languages. Its test wants a price of 5, and its code gives 4."""

import json
import subprocess
import sys
from typing import NamedTuple

import pytest


class Shop(NamedTuple):
    files: dict[str, str]
    source: str
    needs_toolchain: bool = False

    def edit(self, path, old, new):
        assert old in self.files[path]
        return {path: self.files[path].replace(old, new)}

    def append(self, path, text):
        return {path: self.files[path] + text}

    @property
    def fix(self):
        return self.edit(self.source, "4", "5")

    def case(self, name, *values):
        marks = [pytest.mark.full] * self.needs_toolchain
        return pytest.param(self, *values, id=name.replace(" ", "-"), marks=marks)


def package(**fields):
    return json.dumps({"name": "shop", "version": "1.0.0", **fields}, indent=2) + "\n"


PYTHON = Shop(
    {
        "pyproject.toml": '[project]\nname = "shop"\n\n[tool.pytest.ini_options]\n'
        'pythonpath = ["."]\n',
        "shop.py": "def price():\n    return 4\n",
        "tests/helpers.py": "def same(a, b):\n    assert a == b\n",
        "tests/test_name.py": "def test_name():\n    assert 'shop'.islower()\n",
        "tests/test_price.py": "import shop\nfrom helpers import same\n\n\n"
        "def test_price():\n    same(shop.price(), 5)\n",
    },
    "shop.py",
)

UNITTEST = Shop(
    {
        "shop.py": "def price():\n    return 4\n",
        "test_price.py": "import unittest\n\nimport shop\n\n\nclass Price(unittest.TestCase):\n"
        "    def test_price(self):\n        self.assertEqual(shop.price(), 5)\n",
    },
    "shop.py",
)

NODE_TEST = "const test = require('node:test');\nconst { same } = require('./helpers.js');\n"
NODE = Shop(
    {
        "package.json": package(scripts={"test": "node --test"}),
        "shop.js": "exports.price = () => 4;\n",
        "test/helpers.js": "exports.same = require('node:assert').strictEqual;\n",
        "test/name.test.js": NODE_TEST + "test('name', () => same('a', 'a'));\n",
        "test/price.test.js": NODE_TEST
        + "const shop = require('../shop.js');\ntest('price', () => same(shop.price(), 5));\n",
    },
    "shop.js",
    needs_toolchain=True,
)

GO_TEST = 'package price\n\nimport "testing"\n\n'
GO = Shop(
    {
        "go.mod": "module shop\n\ngo 1.18\n",
        "name/name.go": "package name\n",
        "name/name_test.go": 'package name\n\nimport "testing"\n\nfunc TestName(t *testing.T) {}\n',
        "cmd/main.go": "package main\n\nfunc main() {}\n",
        "price/price.go": "package price\n\nvar Price = 4\n",
        "price/price_test.go": GO_TEST
        + "func TestPrice(t *testing.T) {\n\tif Price != 5 {\n\t\tt.Fail()\n\t}\n}\n",
    },
    "price/price.go",
    needs_toolchain=True,
)

RUST = Shop(
    {
        ".gitignore": "target\n",
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n\n'
        "[lib]\ndoctest = false\n",
        "src/lib.rs": "pub fn price() -> u32 {\n    4\n}\n\n#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn is_not_free() {\n        assert!(super::price() > 0);\n    }\n}\n",
        "tests/common/mod.rs": "pub const WANTED: u32 = 5;\n",
        "tests/price.rs": "mod common;\n\n#[test]\nfn price() {\n"
        "    assert_eq!(shop::price(), common::WANTED);\n}\n",
    },
    "src/lib.rs",
    needs_toolchain=True,
)

SHELL = Shop(
    {
        "Makefile": "test:\n\tsh tests/run.sh\n\nverify:\n\tscripts/verify.sh\n",
        "price.sh": "echo 4\n",
        "scripts/verify.sh": "#!/bin/sh\nsh price.sh | diff - price.expected\n",
        "price.expected": "5\n",
        "tests/lib.sh": 'same() { [ "$1" = "$2" ]; }\n',
        "tests/run.sh": 'for t in tests/test_*.sh; do sh "$t" || exit 1; done\n',
        "tests/test_name.sh": ". tests/lib.sh\nsame a a\n",
        "tests/test_price.sh": '. tests/lib.sh\nsame "$(sh price.sh)" 5\n',
    },
    "price.sh",
)


def shell(folder, script):
    """What the user does in a terminal."""
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_venv(repo, editable="src"):
    """A `.venv` that names the checkout as an editable install does, and its site-packages."""
    shell(repo, f"{sys.executable} -m venv --without-pip .venv")
    (packages,) = repo.glob(".venv/lib/python*/site-packages")
    if editable:
        (packages / "__editable__.shop.pth").write_text(f"{repo / editable}\n")
    return packages
