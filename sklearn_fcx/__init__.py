"""Feasible counterfactual explanations for scikit-learn."""

from . import constraints, datasets, metrics, nn
from ._explainer import FCXCounterfactualExplainer
from ._explanation import Explanation
from ._messages import NoCounterfactualWarning
from .preprocessing import FCXPreprocessor

__version__ = "0.1.0"

__all__ = [
    "Explanation",
    "FCXCounterfactualExplainer",
    "FCXPreprocessor",
    "NoCounterfactualWarning",
    "constraints",
    "datasets",
    "metrics",
    "nn",
]
