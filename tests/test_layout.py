"""Imports point one way, type-only ones included."""

import ast
import graphlib
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT

# Each part may import only those on earlier lines.
LAYERS = [
    ["_messages", "_version"],
    ["_core"],
    ["_tables", "_solvers", "nn"],
    ["_expressions"],
    ["preprocessing", "costs", "_models"],
    ["_problem"],
    ["constraints"],
    ["_explaining", "datasets"],
    ["_training", "_results"],
    ["_fitting"],
    ["_storage", "_parameters"],
    ["_explainer", "compat"],
    ["metrics", "inspection"],
    ["plot"],
]
LAYER_OF = {part: level for level, parts in enumerate(LAYERS) for part in parts}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "sklearn_fcx").rglob("*.py")
}


def imports(module):
    path = MODULES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield name if (name := f"{base}.{alias.name}") in MODULES else base


def part_of(module):
    return module.partition(".")[2].partition(".")[0]


@pytest.mark.parametrize("part", sorted({part_of(module) for module in MODULES} - {""}))
def test_a_part_imports_only_lower_layers(part):
    used = {name for module in MODULES if part_of(module) == part for name in imports(module)}
    others = {part_of(name) for name in used if name in MODULES} - {part}
    assert {other for other in others if LAYER_OF[other] >= LAYER_OF[part]} == set()


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports(module)) & set(MODULES) for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("_core", {"numpy", "numba"}),
        ("_solvers", {"numpy", "scipy"}),
        ("nn", {"numpy", "torch", "skorch"}),
    ],
)
def test_the_lowest_layers_know_few_libraries(part, allowed):
    used = {name for module in MODULES if part_of(module) == part for name in imports(module)}
    libraries = {name.split(".")[0] for name in used} - sys.stdlib_module_names - {"sklearn_fcx"}
    assert libraries <= allowed


def test_importing_the_package_loads_no_optional_part():
    script = "import sys, sklearn_fcx; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn_fcx.compat", "sklearn_fcx.plot", "matplotlib", "polars"} & set(loaded)


def test_torch_is_imported_only_where_it_is_the_job():
    users = {
        module
        for module in MODULES
        if {"torch", "skorch"} & {name.split(".")[0] for name in imports(module)}
    }
    elsewhere = {module for module in users if part_of(module) not in ("nn", "_training", "compat")}
    assert elsewhere == set()


def test_no_part_reaches_through_a_chunk_or_a_request():
    reaching = re.compile(r"chunk\._?(request|fitted)\b|request\.settings")
    assert [module for module, path in MODULES.items() if reaching.search(path.read_text())] == []
