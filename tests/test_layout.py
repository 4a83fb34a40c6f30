"""Imports point one way."""

import subprocess
import sys


def test_importing_the_package_loads_no_optional_part():
    script = "import sys, sklearn_fcx; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn_fcx.compat", "sklearn_fcx.plot", "matplotlib", "polars"} & set(loaded)
