"""Holds the code to the table of layers in ARCHITECTURE.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TABLE = (ROOT / "ARCHITECTURE.md").read_text(encoding="utf-8").partition("## Layers")[2].partition("\n## ")[0]
LAYERS = [
    name
    for line in TABLE.splitlines()
    if line.startswith("| `")
    for name in re.findall("`(.+?)`", line.split("|")[1])
]
SOURCES = [path for package in ("decoders", "navigator") for path in sorted((ROOT / package).rglob("*.py"))]


def layer_of(module):
    return next((layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")), None)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for path in SOURCES:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if module not in ("navigator.__init__", "navigator.__main__"):
            yield module, path


def test_imports_point_one_way():
    assert [module for module, _ in modules() if layer_of(module) is None] == []
    upward = [
        (module, imported)
        for module, path in modules()
        for imported in imports_of(path)
        if layer_of(imported) and LAYERS.index(layer_of(imported)) > LAYERS.index(layer_of(module))
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("library", "users"), [("textual", {"navigator.tui"}), ("typer", {"navigator.cli"}), ("dissect", set())]
)
def test_a_library_stays_in_its_layer(library, users):
    using = {
        layer_of(module)
        for module, path in modules()
        if library in (name.split(".")[0] for name in imports_of(path))
    }
    assert using == users


def test_a_kernel_calls_nothing_that_allocates():
    """Kernels are compiled without numba's runtime. Only some versions of numba refuse such a call."""
    allowed = {"abs", "bool", "int", "len", "max", "min", "range", "int64", "uint64", "sum"}
    called = set()
    for path in SOURCES:
        kernels = [
            node
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.FunctionDef) and "kernel" in map(ast.unparse, node.decorator_list)
        ]
        calls = (node for kernel in kernels for node in ast.walk(kernel) if isinstance(node, ast.Call))
        names = {ast.unparse(call.func).rpartition(".")[2] for call in calls}
        called |= names - {kernel.name for kernel in kernels}
    assert "range" in called
    assert called - allowed == set()
