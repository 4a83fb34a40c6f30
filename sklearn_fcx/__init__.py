"""Feasible counterfactual explanations for scikit-learn."""

from . import constraints, costs, datasets, inspection, metrics, nn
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
