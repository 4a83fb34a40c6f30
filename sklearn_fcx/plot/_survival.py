"""What robustness costs."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import pandas as pd

from .._explainer import FCXCounterfactualExplainer
from ._display import BLUE, Display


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
        shares: Sequence[float] = (0.7, 0.8, 0.9, 0.95),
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
            The values of ``robustness`` to try.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        SurvivalDisplay
        """
        lines = []
        for share in (*sorted(shares, reverse=True), None):  # too high a share fails at once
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
