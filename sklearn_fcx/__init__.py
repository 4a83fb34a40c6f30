"""Feasible counterfactual explanations for scikit-learn."""

from . import constraints, costs, datasets, metrics, nn
from ._explainer import FCXCounterfactualExplainer
from ._messages import NoCounterfactualWarning
from ._results.explanation import Explanation
from ._storage.old_modules import register_old_modules as _register_old_modules
from .preprocessing import FCXPreprocessor

_register_old_modules()

__version__ = "0.1.0"

__all__ = [
    "Explanation",
    "FCXCounterfactualExplainer",
    "FCXPreprocessor",
    "NoCounterfactualWarning",
    "constraints",
    "costs",
    "datasets",
    "metrics",
    "nn",
]
