"""What the functions that take an explainer ask of it."""

from __future__ import annotations

from typing import Any

from .._explainer import FCXCounterfactualExplainer


def require_explainer(explainer: Any) -> None:
    if not isinstance(explainer, FCXCounterfactualExplainer):
        raise TypeError(
            f"explainer is a {type(explainer).__name__}. Give a fitted FCXCounterfactualExplainer; "
            "of a Pipeline, pipeline[-1], with pipeline[:-1].transform(X)."
        )
