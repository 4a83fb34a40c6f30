"""What robustness costs."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._explainer import FCXCounterfactualExplainer
from .._models.retrained.retraining import fewest_for
from ._display import BLUE, Display

_USUAL_SHARES = (0.7, 0.8, 0.9, 0.95)


class SurvivalDisplay(Display):
    """The mean cost against the share of retrained models that accept the answers.

    Parameters
    ----------
    curve : DataFrame
        A row for each setting: ``robustness`` (NaN for none), ``survival`` and ``cost``.
    """

    def __init__(self, curve: pd.DataFrame) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        explainer: FCXCounterfactualExplainer,
        X: Any,
        *,
        shares: Sequence[float] = _USUAL_SHARES,
        ax: Any = None,
    ) -> Self:
        """Explain the rows without ``robustness``, and at each share.

        Parameters
        ----------
        explainer : FCXCounterfactualExplainer
            Fitted with retrained models. It is left as it is.
        X : DataFrame or array
            The rows.
        shares : list of float, default=(0.7, 0.8, 0.9, 0.95)
            The values of ``robustness`` to try. Of the default, those are left out that would need
            more retrained models.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        SurvivalDisplay
        """
        check_is_fitted(explainer)
        n_models = len(explainer.retrained_)
        if shares is _USUAL_SHARES:
            shares = [share for share in shares if fewest_for(share) <= n_models] or shares
        n_needed = max((fewest_for(share) for share in shares if 0 < share < 1), default=1)
        if n_models < n_needed:
            raise ValueError(
                f"SurvivalDisplay needs {n_needed} retrained models for shares={shares}, and the "
                f"explainer has {n_models}. Fit it with retrained={max(n_needed, 40)}."
            )
        lines = []
        for share in (*sorted(shares, reverse=True), None):
            details = copy.copy(explainer).set_params(robustness=share).explain(X).details
            lines.append((share, details["survival"].mean(), details["cost"].mean()))
        curve = pd.DataFrame(lines[::-1], columns=["robustness", "survival", "cost"], dtype=float)
        return cls(curve).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(100 * self.curve["survival"], self.curve["cost"], "o-", color=BLUE)
        for share, survival, cost in self.curve.itertuples(index=False):
            label = "None" if pd.isna(share) else f"{share:g}"
            ax.annotate(
                label, (100 * survival, cost), (-6, 6), textcoords="offset points", ha="right"
            )
        ax.margins(0.12)
        ax.set_ylim(0, 1.15 * ax.get_ylim()[1])
        ax.set(xlabel="retrained models that accept the answer (%)", ylabel="mean cost")
        ax.set_title("What each value of robustness costs")
