"""Displays of the generator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._explainer import FCXCounterfactualExplainer
from .._explaining.request import NO_GENERATOR
from ._display import BLUE, GREY, ORANGE, Display

_MOST_ROWS = 400
_DRAWS_A_ROW = 4


def _require_generator(explainer: FCXCounterfactualExplainer) -> None:
    check_is_fitted(explainer)
    if explainer.net_ is None:
        raise ValueError(f"This plot shows the generator, and {NO_GENERATOR}.")


class LossDisplay(Display):
    """Each loss term, unweighted, over the epochs.

    Parameters
    ----------
    history : DataFrame
        An explainer's ``history_``.
    """

    def __init__(self, history: pd.DataFrame) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, explainer: FCXCounterfactualExplainer, *, ax: Any = None) -> Self:
        """Draw the history of a fitted explainer.

        Parameters
        ----------
        explainer : FCXCounterfactualExplainer
            Fitted.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        LossDisplay
        """
        _require_generator(explainer)
        return cls(explainer.history_).plot(ax)

    def _draw(self, ax: Any) -> None:
        for name, values in self.history.drop(columns="loss").items():
            label = name if values.any() else f"{name} (always 0)"
            ax.plot(values.where(values > 0), label=label, marker="." * (len(values) < 30))
        ax.set(
            xlabel="epoch", ylabel="term, unweighted", yscale="log", title="Training loss by term"
        )
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


class LatentDisplay(Display):
    """A map of the latent space: where the generator's raw draws are feasible, and accepted.

    The two axes are the latent directions that covary most with a draw's feasibility,
    acceptance and cost. The draws are shown before any repair or search.

    Parameters
    ----------
    coordinates : ndarray of shape (n_draws, 2)
        Each draw's place on the map.
    feasible, valid : ndarray of shape (n_draws,)
        Whether it obeys every rule, and whether the model accepts it.
    """

    def __init__(self, coordinates: np.ndarray, feasible: np.ndarray, valid: np.ndarray) -> None:
        self.coordinates = coordinates
        self.feasible = feasible
        self.valid = valid

    @classmethod
    def from_estimator(
        cls, explainer: FCXCounterfactualExplainer, X: Any, *, ax: Any = None
    ) -> Self:
        """Draw four times for each of the first 400 rows of ``X`` that need a change.

        Parameters
        ----------
        explainer : FCXCounterfactualExplainer
            Fitted.
        X : DataFrame or array
            The rows.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        LatentDisplay
        """
        _require_generator(explainer)
        from .._training.raw_draws import raw_draws  # it imports torch

        draws = raw_draws(explainer._task(X), _DRAWS_A_ROW, _MOST_ROWS)
        if not len(draws):
            raise ValueError("No row of X needs a change. Pass rows that the model turns down.")
        codes = np.pad(draws.codes - draws.codes.mean(0), ((0, 0), (0, 1)))
        outcomes = np.column_stack([draws.feasible, draws.valid, draws.cost])
        directions = np.linalg.svd(codes.T @ (outcomes / (outcomes.std(0) + 1e-9)))[0]
        return cls(codes @ directions[:, :2], draws.feasible, draws.valid).plot(ax)

    def _draw(self, ax: Any) -> None:
        kinds = [
            ("feasible, accepted", self.feasible & self.valid, BLUE, "o"),
            ("feasible, rejected", self.feasible & ~self.valid, GREY, "s"),
            ("infeasible", ~self.feasible, ORANGE, "x"),
        ]
        for name, mask, color, marker in kinds:
            label = f"{name} ({mask.mean():.0%})"
            ax.scatter(
                *self.coordinates[mask].T, s=12, c=color, marker=marker, alpha=0.7, label=label
            )
        ax.set(
            xlabel="latent direction 1",
            ylabel="latent direction 2",
            title="The generator's raw draws",
        )
        tight = {"fontsize": 9, "columnspacing": 0.8, "handletextpad": 0.1, "frameon": False}
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, **tight)
