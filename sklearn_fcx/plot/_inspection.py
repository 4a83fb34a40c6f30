"""Displays of many rows at once."""

from __future__ import annotations

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from .._messages import unknown
from .._results.explanation import Explanation
from .._tables.format_strings import shown
from ..inspection import CommonActions, audit, feature_importance
from ._display import BLUE, GREEN, GREY, LITERAL, ORANGE, Display

_COUNTED = {"declined": "rows", "found": "declined", "median_cost": "answers"}
_AXES = {
    "declined": "share declined",
    "found": "share of the declined with an answer",
    "median_cost": "median cost of the best answer",
}


class CommonActionsDisplay(Display):
    """The share of rows that each common action serves.

    Parameters
    ----------
    summary : DataFrame
        From :meth:`sklearn_fcx.inspection.CommonActions.summary`.
    """

    def __init__(self, summary: pd.DataFrame) -> None:
        self.summary = summary

    @classmethod
    def from_actions(cls, actions: CommonActions, *, ax: Any = None) -> Self:
        """Draw a bar for each action.

        Parameters
        ----------
        actions : CommonActions
            From :func:`~sklearn_fcx.inspection.common_actions`.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        CommonActionsDisplay
        """
        return cls(actions.summary()).plot(ax)

    def _labels(self) -> list[str]:
        return [textwrap.fill(text, 45) for text in self.summary["description"]]

    def _size(self) -> tuple[float, float]:
        n_lines = max((label.count("\n") + 1 for label in self._labels()), default=1)
        return 8.5, 1.3 + len(self.summary) * (0.3 + 0.18 * n_lines)

    def _draw(self, ax: Any) -> None:
        table = self.summary
        places = np.arange(len(table))
        bars = ax.barh(places, 100 * table["share"], height=0.6, color=BLUE)
        pairs = zip(table["share"], table["cost"], strict=True)
        notes = [f"{share:.0%}, cost {cost:.2f}" if share else "nobody" for share, cost in pairs]
        ax.bar_label(bars, notes, padding=3)
        ax.set_yticks(places, self._labels(), **LITERAL)
        ax.invert_yaxis()
        ax.margins(x=0.35)
        ax.set_xlabel("share of the rows that need a change (%)")
        ax.set_title(f"These actions serve {table['share'].sum():.0%}")


class ImportanceDisplay(Display):
    """How often the advice changes each feature, and which way.

    Parameters
    ----------
    importance : DataFrame
        From :func:`~sklearn_fcx.inspection.feature_importance`.
    """

    def __init__(self, importance: pd.DataFrame) -> None:
        self.importance = importance

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, *, max_features: int = 15, ax: Any = None
    ) -> Self:
        """Draw a bar for each feature that is ever changed, with its interval.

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
        ImportanceDisplay
        """
        table = feature_importance(explanation)
        return cls(table[table["share"] > 0].head(max_features)).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 1.8 + 0.38 * len(self.importance)

    def _draw(self, ax: Any) -> None:
        table = self.importance
        places = np.arange(len(table))
        rise = (table["up"] - table["down"]).to_numpy(float)
        kinds = (
            ("mostly raised", BLUE, rise > 0),
            ("mostly lowered", ORANGE, rise < 0),
            ("no one direction", GREY, rise == 0),
            ("changed to another level", GREEN, np.isnan(rise)),
        )
        for label, color, mine in kinds:
            if mine.any():
                ax.barh(places[mine], 100 * table["share"][mine], color=color, label=label)
        ax.hlines(places, 100 * table["share_low"], 100 * table["share_high"], color="black", lw=1)
        labels = [
            f"{name}\n(most often to {shown(level)})" if has_no_order else str(name)
            for name, level, has_no_order in zip(
                table.index, table["typical"], np.isnan(rise), strict=True
            )
        ]
        ax.set_yticks(places, labels, **LITERAL)
        ax.invert_yaxis()
        if len(table):
            ax.legend(loc="lower right", frameon=False)
        ax.set(
            xlabel="share of answered rows (%), with 95% interval", title="What the advice changes"
        )


class AuditDisplay(Display):
    """One measure of an audit, with its interval, for each group.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_fcx.inspection.audit`.
    measure : {"declined", "found", "median_cost"}, default="median_cost"
        What to show.
    """

    def __init__(self, table: pd.DataFrame, measure: str = "median_cost") -> None:
        if measure not in _AXES:
            raise unknown("measure", measure, _AXES, "measure")
        self.table = table
        self.measure = measure

    @classmethod
    def from_explanation(
        cls,
        explanation: Explanation,
        by: Any,
        *,
        measure: str = "median_cost",
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw a point and an interval for each group.

        Parameters
        ----------
        explanation : Explanation
            From ``explain``.
        by : column name, array, or several
            The groups.
        measure : {"declined", "found", "median_cost"}, default="median_cost"
            What to show.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        **options : dict
            For :func:`~sklearn_fcx.inspection.audit`.

        Returns
        -------
        AuditDisplay
        """
        return cls(audit(explanation, by, **options), measure).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 7, 1.3 + 0.55 * len(self.table)

    def _draw(self, ax: Any) -> None:
        table = self.table
        places = np.arange(len(table))
        low = table[f"{self.measure}_low"]
        high = table[f"{self.measure}_high"]
        ax.hlines(places, low, high, color=BLUE, lw=2)
        ax.plot(table[self.measure], places, "o", color=BLUE)
        labels = []
        for name, n_rows, end in zip(table.index, table["n_rows"], low, strict=True):
            words = ", ".join(map(shown, name if isinstance(name, tuple) else [name]))
            too_few = f", too few {_COUNTED[self.measure]} for an interval" if np.isnan(end) else ""
            labels.append(f"{words}\n{n_rows} rows{too_few}")
        ax.set_yticks(places, labels, **LITERAL)
        ax.set_ylim(max(len(table), 1) - 0.5, -0.5)
        ax.set_xlim(left=0)
        ax.set_xlabel(f"{_AXES[self.measure]}, with its interval")
        keys = " and ".join("group" if key is None else str(key) for key in table.index.names)
        ax.set_title(f"By {keys}", **LITERAL)
