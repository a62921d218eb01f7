"""Imports point one way: down the tables of docs/architecture.md, and in no circle."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "batchmill"


def levels(heading):
    """The row of each name in the table under that heading."""
    manual = (ROOT / "docs" / "architecture.md").read_text()
    rows = manual.partition(f"| `{heading}` | holds |")[2].partition("\n\n")[0].splitlines()
    names = (re.findall(r"`(\w+)/?`", row.partition(" | ")[0]) for row in rows)
    return {name: level for level, row in enumerate(names) for name in row}


def python_imports():
    """Each module's imports from the package, also those inside functions."""
    names = {
        path: path.relative_to(PACKAGE).with_suffix("").parts for path in PACKAGE.rglob("*.py")
    }
    modules = set(names.values())
    imports = {}
    for path, module in names.items():
        imports[module] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("batchmill"):
                base = tuple(node.module.split(".")[1:])
                imports[module] |= modules & {base, *((*base, each.name) for each in node.names)}
    return imports


def test_python_modules_import_in_no_circle_and_only_from_the_folders_above():
    imports, level = python_imports(), levels("python/batchmill/")
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 80
    for module, imported in imports.items():
        if not module[0].startswith("__"):
            assert all(level[other[0]] <= level[module[0]] for other in imported), module


def test_the_core_includes_only_from_the_folders_above():
    level = levels("csrc/")
    files = [path for path in (ROOT / "csrc").rglob("*") if path.is_file()]
    assert {path.relative_to(ROOT / "csrc").parts[0] for path in files} == set(level)
    for path in files:
        own = level[path.relative_to(ROOT / "csrc").parts[0]]
        for folder in re.findall(r'#include "(\w+)/', path.read_text()):
            assert level[folder] <= own, (path, folder)
