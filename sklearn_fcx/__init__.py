"""Feasible counterfactual explanations for scikit-learn."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import constraints, costs, datasets, inspection, metrics
from ._explainer import FCXCounterfactualExplainer
from ._messages import NoCounterfactualWarning
from ._results.explanation import Explanation
from ._storage.old_modules import register_old_modules as _register_old_modules
from ._version import __version__ as __version__
from .preprocessing import FCXPreprocessor

_register_old_modules()

__all__ = [
    "Explanation",
    "FCXCounterfactualExplainer",
    "FCXPreprocessor",
    "NoCounterfactualWarning",
    "constraints",
    "costs",
    "datasets",
    "inspection",
    "metrics",
    "nn",
]


def __getattr__(name: str) -> _ModuleType:
    """`nn` imports torch, so it is loaded on first use."""
    if name == "nn":
        return _importlib.import_module(".nn", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
