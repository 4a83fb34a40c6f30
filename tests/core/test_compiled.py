import os
import subprocess
import sys

import numpy as np
import pytest

from sklearn_fcx._core.compiled import compiled, helper, rehearsal
from tests.helpers import ROOT

SCRIPT = """
import numpy as np
from sklearn_fcx._core.arrays import _hash_lines, fingerprints

fingerprints(np.eye(2), np.arange(2))
print(sum(_hash_lines.stats.cache_hits.values()))
"""


@helper(inline=True)
def quotient(a, b):
    return a / b


def test_a_helper_divides_by_zero_as_numpy_does():
    # A function with no source file cannot be cached, like one in a read-only install.
    scope = {"quotient": quotient}
    exec("def inverse(x): return quotient(1.0, x)", scope)
    inverse = compiled(scope["inverse"])
    assert inverse(4.0) == 0.25
    assert inverse(0.0) == np.inf


def test_a_helper_is_compiled_once_whoever_calls_it():
    scope = {"quotient": quotient}
    exec("def first(x): return quotient(2, x)\ndef second(x): return quotient(3, x)", scope)
    assert compiled(scope["first"])(4) + compiled(scope["second"], allocates=False)(4) == 1.25
    assert sum(str(types) == "(int64, int64)" for types in quotient.code.signatures) == 1
    assert not any("Literal" in str(types) for types in quotient.code.signatures)


def test_a_rehearsal_lists_a_kernel_without_compiling_it():
    scope = {}
    exec("def double(x): return 2 * x", scope)
    double = compiled(scope["double"])
    with rehearsal() as jobs:
        assert double(1.5) + double(2.0) == 7
    assert ([job.kernel for job in jobs], double.signatures) == ([double], [])


def test_a_later_process_finds_the_machine_code(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    runs = [subprocess.run(command, env=environment, capture_output=True, check=True) for _ in "12"]
    assert [int(run.stdout) for run in runs] == [0, 1]
    assert [run.stderr.count(b"is compiling") for run in runs] == [1, 0]


AFTER_FIT = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from sklearn.linear_model import LogisticRegression
from sklearn_fcx.constraints import Action, Mutable
from sklearn_fcx._solvers.boxes.branching import solve_lines
from tests.helpers import boost, encoded, fit, make_loans

def n_compiled():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each) in KINDS)

KINDS = set(Dispatcher.__subclasses__())
X, y = make_loans()
model = boost(X, y) if sys.argv[1] == "boost" else encoded(LogisticRegression()).fit(X, y)
explainer = fit(X, model, target="good", max_epochs=0, plausibility=0.95)
after_fit = n_compiled()
explainer.explain(X.head(50), n_counterfactuals=3, annotate=True)
explainer.explain(X.head(50), constraints=[Mutable("age")])
explainer.explain(X.head(50), constraints=[Action("earn", shifts={"income": 5})])
print(after_fit > 5, n_compiled() - after_fit, "Trees(" in str(solve_lines.signatures))
"""


@pytest.mark.parametrize(("model", "walks_trees"), [("boost", b"True"), ("linear", b"False")])
def test_fit_compiles_what_its_model_needs_and_no_later_call_compiles(model, walks_trees):
    printed = subprocess.check_output([sys.executable, "-c", AFTER_FIT, model], cwd=ROOT)
    assert printed.split() == [b"True", b"0", walks_trees]


KERNEL = """
from sklearn_fcx._core.compiled import compiled
from .helpers import scaled

@compiled
def kernel(x):
    return scaled(x)
"""
HELPERS = """
from sklearn_fcx._core.compiled import helper
from .constants import FACTOR

@helper
def scaled(x):
    return FACTOR * x
"""


def run_kernel(folder, factor):
    """Install a small package with this constant. Returns its result, and its cache hits."""
    package = folder / "package"
    package.mkdir(exist_ok=True)
    if not (package / "kernels.py").exists():
        (package / "kernels.py").write_text(KERNEL)
        (package / "helpers.py").write_text(HELPERS)
    (package / "constants.py").write_text(f"FACTOR = {factor}")
    script = "from package.kernels import kernel as k; print(k(1), len(k.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    printed = subprocess.check_output([sys.executable, "-Bc", script], cwd=folder, env=environment)
    return [int(word) for word in printed.split()]


def test_a_change_in_another_file_is_compiled(tmp_path):
    assert run_kernel(tmp_path, factor=2) == [2, 0]
    assert run_kernel(tmp_path, factor=3) == [3, 0]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_compiled_again(suffix, tmp_path):
    run_kernel(tmp_path, factor=2)
    [file] = tmp_path.glob(f"cache/**/kernels.*.{suffix}")
    file.write_bytes(b"")
    assert run_kernel(tmp_path, factor=2) == [2, 0]
    assert run_kernel(tmp_path, factor=2) == [2, 1]
