"""What each step of one option does to the model's score."""

from __future__ import annotations

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from .._explainer import FCXCounterfactualExplainer
from .._messages import brief
from .._results.explanation import Explanation
from .._results.record import options_of
from .._results.text import title
from .._results.wording import Wording
from ..inspection._checks import task_behind
from ..inspection._effects import effects_of, score_name
from ._display import BLUE, GREEN, GREY, LITERAL, ORANGE, Display

_CURVES_IN_A_ROW = 3


class EffectsDisplay(Display):
    """A waterfall of what each step adds, and the model's curve over the size of each step.

    Parameters
    ----------
    stages : DataFrame
        By name, the row as it stands and then after each step: the ``score``, and the cut-offs
        ``low`` and ``high``, which take in any headroom and are NaN where there is none; and
        whether the step ``helps``.
    curves : dict of DataFrames
        By the step's name, the same columns by its size, with the other steps as advised; and
        whether that size ``works``, and is the one ``advised``.
    title, score_name : str
        They name the row and the score.

    Attributes
    ----------
    axes_ : list of matplotlib Axes
        The waterfall, and then each curve. They lie within ``ax_``.
    """

    def __init__(
        self, stages: pd.DataFrame, curves: dict[str, pd.DataFrame], title: str, score_name: str
    ) -> None:
        self.stages = stages
        self.curves = curves
        self.title = title
        self.score_name = score_name

    @classmethod
    def from_explanation(
        cls,
        explainer: FCXCounterfactualExplainer,
        explanation: Explanation,
        position: int,
        rank: int = 0,
        *,
        ax: Any = None,
    ) -> Self:
        """Draw one option of the row at ``position``.

        Parameters
        ----------
        explainer : FCXCounterfactualExplainer
            The one that made the explanation.
        explanation : Explanation
            From ``explain``.
        position : int
            Which row, counting from 0.
        rank : int, default=0
            Which of its options.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        EffectsDisplay
        """
        task = task_behind(explainer, explanation)
        n_options = len(options_of(explanation, position))
        if rank not in range(n_options):
            raise ValueError(
                f"rank is {brief(rank)}, and the row at position {position} has {n_options} "
                f"options: its status is {explanation.status.iloc[position]!r}."
            )
        wording = Wording(explanation._context)
        [effects] = effects_of(task, explanation, [(position, rank)], wording)
        curves = {
            curve.name: curve.points.assign(advised=np.arange(len(curve.points)) == curve.chosen)
            for curve in effects.curves
        }
        heading = title(explanation, position, wording)
        return cls(effects.stages, curves, heading, score_name(task)).plot(ax)

    @property
    def _n_curve_rows(self) -> int:
        return -(-len(self.curves) // _CURVES_IN_A_ROW)

    def _size(self) -> tuple[float, float]:
        return 9, 1.6 + 0.45 * len(self.stages) + 2.4 * self._n_curve_rows

    def _draw(self, ax: Any) -> None:
        ax.set_axis_off()
        heights = [0.8 + 0.45 * len(self.stages), *[2.0] * self._n_curve_rows]
        n_columns = min(max(len(self.curves), 1), _CURVES_IN_A_ROW)
        cells = ax.get_subplotspec().subgridspec(len(heights), n_columns, height_ratios=heights)
        self.axes_ = [ax.figure.add_subplot(cells[0, :])]
        self._draw_waterfall(self.axes_[0])
        for place, (name, points) in enumerate(self.curves.items(), n_columns):
            self.axes_.append(ax.figure.add_subplot(cells[divmod(place, n_columns)]))
            self._draw_curve(self.axes_[-1], name, points)
        for each in self.axes_:
            each.spines[["top", "right"]].set_visible(False)

    def _draw_waterfall(self, ax: Any) -> None:
        stages = pd.concat([self.stages, self.stages.iloc[[-1]].set_axis(["With all of these"])])
        scores = stages["score"].to_numpy()
        every = stages[["score", "low", "high"]].to_numpy()
        spare = 0.15 * (np.nanmax(every) - np.nanmin(every)) or 0.5
        left = np.nanmin(every) - spare
        starts = np.r_[left, scores[:-2], left]
        gains = (scores - starts)[1:-1]
        colors = [
            GREY,
            *np.where(self.stages.get("helps", np.r_[0, gains] >= 0), BLUE, ORANGE)[1:],
            GREEN,
        ]
        places = np.arange(len(stages))
        bars = ax.barh(places, scores - starts, 0.6, starts, color=colors)
        labels = [f"{scores[0]:.3g}", *(f"{gain:+.3g}" for gain in gains), f"{scores[-1]:.3g}"]
        ax.bar_label(bars, labels, padding=3, size=9)
        for end in ("low", "high"):
            ax.vlines(stages[end], places - 0.5, places + 0.5, "black", "dashed", linewidth=1)
        ax.set_yticks(places, [textwrap.fill(name, 38) for name in stages.index], size=9, **LITERAL)
        ax.set(xlim=(left, np.nanmax(every) + spare), ylim=(len(stages) - 0.5, -0.5))
        ax.set_xlabel(f"{self.score_name} (dashed: the cut-off)")
        ax.set_title(self.title, weight="bold", **LITERAL)

    def _draw_curve(self, ax: Any, name: str, points: pd.DataFrame) -> None:
        ax.plot(points["score"], color=GREY, zorder=1)
        ax.scatter(points.index, points["score"], 12, np.where(points["works"], GREEN, GREY))
        advised = points[points["advised"]]
        ax.scatter(advised.index, advised["score"], 90, "none", edgecolors=BLUE, linewidths=2)
        ax.plot(points[["low", "high"]], "k--", linewidth=1)
        ax.set_xlabel(f"{textwrap.fill(name, 30)}\n(green works; ring: advised)", size=9, **LITERAL)
