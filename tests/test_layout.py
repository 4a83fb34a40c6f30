"""Imports point one way."""

import ast
import subprocess
import sys

import pytest

from tests.helpers import ROOT

SHARED = {"_feature", "_encoding", "_limits", "_cost", "_messages"}  # NumPy only


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.level, (node.module or "").split(".")[0]
        elif isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")[0]) for alias in node.names)


@pytest.mark.parametrize(("package", "allowed"), [("nn", {"torch", "skorch"}), ("_search", set())])
def test_the_network_and_the_search_know_only_the_shared_interfaces(package, allowed):
    found = {
        pair for path in (ROOT / "sklearn_fcx" / package).glob("*.py") for pair in imports(path)
    }
    assert {name for level, name in found if level == 0} - sys.stdlib_module_names == {
        "numpy",
        *allowed,
    }
    assert {name for level, name in found if level == 2} <= SHARED


def test_importing_the_package_loads_no_optional_part():
    script = "import sys, sklearn_fcx; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn_fcx.compat", "sklearn_fcx.plot", "matplotlib", "polars"} & set(loaded)
