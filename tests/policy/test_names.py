"""A name in a traceback, an import or a search leads to one place."""

import ast
from collections import Counter
from pathlib import Path

import radar_fleet

FILES = list(Path(radar_fleet.__file__).parent.rglob("*.py"))


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_modules_share_a_name():
    assert repeated(file.name for file in FILES) == ["__init__.py"]


def test_no_two_classes_share_a_name():
    nodes = (node for file in FILES for node in ast.walk(ast.parse(file.read_text())))
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef)) == []
