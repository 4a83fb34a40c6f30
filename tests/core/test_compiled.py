import os
import subprocess
import sys

import numpy as np

from sklearn_fcx._core.compiled import compiled, helper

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


def test_a_later_process_finds_the_machine_code(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    hits = [int(subprocess.check_output(command, env=environment)) for _ in range(2)]
    assert hits == [0, 1]
