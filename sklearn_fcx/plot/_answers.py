"""Displays of an Explanation."""

from __future__ import annotations

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from .._results.explanation import Explanation
from .._results.groups import groups_of
from .._results.lines import Line, lines_of
from .._results.record import options_of
from .._results.tables import best_details, change_shares
from .._results.text import outcome_text, title
from .._results.wording import Wording
from .._tables.format_strings import shown
from ._display import BLUE, GREY, LITERAL, Display


class OptionsDisplay(Display):
    """One row's options side by side, with what each would change.

    Parameters
    ----------
    cells : DataFrame
        Text, with a row for each changed feature and a column for each option; NaN if unchanged.
    title : str
        Names the row and its goal.
    n_actions : int, default=None
        How many rows of ``cells`` are actions. The rest are consequences; by default, none.
    """

    def __init__(self, cells: pd.DataFrame, title: str, n_actions: int | None = None) -> None:
        self.cells = cells
        self.title = title
        self.n_actions = len(cells) if n_actions is None else n_actions

    @classmethod
    def from_explanation(cls, explanation: Explanation, *, position: int, ax: Any = None) -> Self:
        """Draw the options of the row at ``position``.

        Parameters
        ----------
        explanation : Explanation
            From ``explain``.
        position : int
            Which row, counting from 0.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        OptionsDisplay
        """
        options = options_of(explanation, position)
        if not options:
            raise ValueError(
                f"The row at position {position} has no options: its status is "
                f"{explanation.status.iloc[position]!r}. Choose a row whose status is 'found'."
            )
        actions: dict[str, dict[str, str]] = {}
        consequences: dict[str, dict[str, str]] = {}
        wording = Wording(explanation._context)
        headers = []
        for rank, option in enumerate(options):
            headers.append(f"rank {rank}, " + outcome_text(option).replace(", ", "\n"))
            for line in lines_of(explanation, (position, rank), wording):
                lines = actions if line.is_own else consequences
                lines.setdefault(line.marked_name, {})[headers[-1]] = _move(line)
        lines = actions | consequences
        cells = pd.DataFrame(list(lines.values()), index=list(lines), columns=headers)
        return cls(cells, title(explanation, position, wording), len(actions)).plot(ax)

    def _size(self) -> tuple[float, float]:
        return max(1.6 + 2.4 * self.cells.shape[1], 6), 1.2 + 0.6 * len(self.cells)

    def _draw(self, ax: Any) -> None:
        n_features, n_options = self.cells.shape
        for y, x in np.argwhere(self.cells.notna().to_numpy()):
            is_action = y < self.n_actions
            ax.barh(y, 0.96, 0.88, x - 0.48, color=BLUE if is_action else GREY, alpha=0.18)
            font = {"size": 9, "style": "normal" if is_action else "italic"}
            ax.text(x, y, self.cells.iloc[y, x], ha="center", va="center", **font, **LITERAL)
        if self.n_actions < n_features:
            ax.axhline(self.n_actions - 0.5, color=GREY, linewidth=0.8)
        ax.set_xticks(range(n_options), self.cells.columns, size=9, **LITERAL)
        ax.set_yticks(range(n_features), self.cells.index, **LITERAL)
        ax.set(xlim=(-0.5, n_options - 0.5), ylim=(n_features - 0.5, -0.5))
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.spines[:].set_visible(False)
        ax.set_title(self.title, weight="bold", **LITERAL)


def _move(step: Line) -> str:
    if step.ends is None:
        return textwrap.fill(step.text, 30)
    before, after = step.ends
    line = f"{before} → {after}"
    return line if len(line) <= 26 else f"{textwrap.fill(before, 28)}\n→ {textwrap.fill(after, 26)}"


class ChangesDisplay(Display):
    """The features that the best answers change most often.

    Parameters
    ----------
    shares : Series
        By feature, the share of answers that change it.
    """

    def __init__(self, shares: pd.Series) -> None:
        self.shares = shares

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, *, max_features: int = 15, ax: Any = None
    ) -> Self:
        """Draw the ``max_features`` most changed features.

        Parameters
        ----------
        explanation : Explanation
            From ``explain``.
        max_features : int, default=15
            The most bars.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        ChangesDisplay
        """
        shares = change_shares(explanation, range(len(explanation.status)))
        return cls(shares.head(max_features).rename(explanation._context.words.labels)).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 1.3 + 0.32 * len(self.shares)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.shares))
        ax.bar_label(ax.barh(places, 100 * self.shares, color=BLUE), fmt="{:.0f}%", padding=3)
        ax.set_yticks(places, [str(name) for name in self.shares.index], **LITERAL)
        ax.invert_yaxis()
        ax.set(xlabel="share of best answers (%)", title="Features most often changed")


class CostDisplay(Display):
    """The cost of the best answers in each group, and how many rows have one.

    Parameters
    ----------
    costs : list of ndarray
        The costs in each group.
    summary : DataFrame
        From :meth:`sklearn_fcx.Explanation.summary`, in the same order.
    """

    def __init__(self, costs: list[np.ndarray], summary: pd.DataFrame) -> None:
        self.costs = costs
        self.summary = summary

    @classmethod
    def from_explanation(cls, explanation: Explanation, *, by: Any = None, ax: Any = None) -> Self:
        """Draw a box for each group.

        Parameters
        ----------
        explanation : Explanation
            From ``explain``.
        by : column name or array, default=None
            As in :meth:`sklearn_fcx.Explanation.summary`.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        CostDisplay
        """
        cost = best_details(explanation)["cost"]
        codes, names = groups_of(explanation, by)
        costs = [cost[codes[cost.index] == code].to_numpy() for code in range(len(names))]
        return cls(costs, explanation.summary(by)).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 1.3 + 0.6 * len(self.costs)

    def _draw(self, ax: Any) -> None:
        if self.costs:
            ax.boxplot(
                self.costs,
                orientation="horizontal",
                widths=0.55,
                medianprops={"color": BLUE, "lw": 2},
            )
        labels = [
            f"{shown(name)}\n{len(costs)} of {n_rows} have an answer"
            for name, costs, n_rows in zip(
                self.summary.index, self.costs, self.summary["n_rows"], strict=True
            )
        ]
        ax.set_yticks(range(1, len(labels) + 1), labels, **LITERAL)
        ax.invert_yaxis()
        ax.set_xlim(left=0)
        ax.set_xlabel("cost of the best answer")
        ax.set_title(f"Cost by {self.summary.index.name or 'group'}", **LITERAL)
