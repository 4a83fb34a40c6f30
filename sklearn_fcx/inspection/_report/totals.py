"""The figures of a report that cover all rows. None of them holds a row's label or values."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..._core.common import FEWEST_PEOPLE
from ..._results.explanation import Explanation
from ..._results.tables import best_details
from ..._results.wording import Wording
from ..._tables.format_strings import figure, percent, shown
from .._audit import MEASURES, audit
from .._importance import feature_importance

# By status: its name on the page, and what that means.
OUTCOMES = {
    "found": ("Served", "with an option"),
    "impossible": ("Hopeless", "proved to have no option"),
    "not_found": ("Unsettled", "with no option, and no proof"),
}
_N_BINS = 24


def overview(explanation: Explanation, is_private: bool) -> dict[str, Any]:
    counts = explanation.status.value_counts()
    n_declined = int(counts.drop("already_target", errors="ignore").sum())
    parts: list[dict[str, Any]] = [
        {"status": status, "name": name, "meaning": meaning, "n": int(counts.get(status, 0))}
        for status, (name, meaning) in OUTCOMES.items()
    ]
    return {
        "n_rows": len(explanation.status),
        "n_declined": n_declined,
        "parts": [part | {"share": part["n"] / max(n_declined, 1)} for part in parts],
        "charts": [] if _serves_too_few(explanation, is_private) else _charts(explanation),
    }


def cost_text(cost: float) -> str:
    return f"{cost:.2f}" if 0.1 <= cost < 1000 else figure(cost, 2)


def _serves_too_few(explanation: Explanation, is_private: bool) -> bool:
    return bool((explanation.status == "found").sum() < (FEWEST_PEOPLE if is_private else 1))


def _charts(explanation: Explanation) -> list[dict[str, Any]]:
    best = best_details(explanation)
    cost, survival = best["cost"], best["survival"]
    proved = f"Proved to be the cheapest: {best['optimal'].sum():,} of {len(best):,}"
    typical = f"Median {cost_text(cost.median())}, mean {cost_text(cost.mean())}"
    highest = _round_above(cost.max())
    charts = [
        {
            "name": "Cost of each person's best option",
            "summary": f"{typical}. {proved}.",
            "heights": _heights(cost, 0, highest),
            "low": "0",
            "high": figure(highest),
        }
    ]
    if survival.notna().all():
        lowest = min(np.floor(10 * survival.min()) / 10, 0.5)
        charts.append(
            {
                "name": "Survival after retraining",
                "summary": f"On average, {percent(survival.mean())} of retrained models accept it.",
                "heights": _heights(survival, lowest, 1),
                "low": f"{lowest:.0%}",
                "high": "100%",
            }
        )
    return charts


def _round_above(number: float) -> float:
    """The end of an axis, in one digit. The largest cost itself is one person's."""
    unit = 10.0 ** np.floor(np.log10(number or 1))
    return float((number // unit + 1) * unit)


def _heights(numbers: pd.Series, low: float, high: float) -> list[float]:
    counts = np.histogram(numbers, _N_BINS, (low, high))[0]
    return (100 * counts / counts.max()).round(1).tolist()


def asked(
    explanation: Explanation, wording: Wording, is_private: bool
) -> list[dict[str, Any]] | None:
    """None if the shares would be those of too few people."""
    if is_private and _serves_too_few(explanation, is_private):
        return None
    shares = feature_importance(explanation)["share"]
    return [
        {"name": wording.name(name), "share": share} for name, share in shares.items() if share > 0
    ]


def groups(explanation: Explanation, by: Any, wording: Wording, is_private: bool) -> dict[str, Any]:
    """With `is_private`, a group so small that it would point to a person is left out."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups .* are too small")  # the page says so
        table = audit(explanation, by, random_state=0)
    is_hidden = np.zeros(len(table), bool)
    if is_private:
        n_declined = np.rint(table["n_rows"] * table["declined"]).to_numpy()
        is_hidden = _too_small(table["n_rows"].to_numpy(), n_declined)
        has_few_costs = n_declined * table["found"].fillna(0) < FEWEST_PEOPLE - 0.5
        table.loc[has_few_costs, ["median_cost", "median_cost_low", "median_cost_high"]] = np.nan
    table = table[~is_hidden]
    highest_cost = table[["median_cost", "median_cost_high"]].max(axis=None)
    scales = dict.fromkeys(MEASURES, (percent, 1.0)) | {
        "median_cost": (cost_text, highest_cost or 1)
    }
    lines = [
        {
            "name": ", ".join(map(shown, name if isinstance(name, tuple) else [name])),
            "n_rows": line["n_rows"],
            "measures": [_measure(line, measure, *scales[measure]) for measure in MEASURES],
        }
        for name, line in zip(table.index, table.to_dict("records"), strict=True)
    ]
    names = [wording.name(name) for name in table.index.names if name is not None]
    return {
        "name": ", ".join(names),
        "lines": lines,
        "n_hidden": int(is_hidden.sum()),
        "smallest": FEWEST_PEOPLE,
    }


def _too_small(n_rows: np.ndarray, n_declined: np.ndarray) -> np.ndarray:
    """The groups to leave out. Together they must be large enough too.

    Otherwise their figures could be worked out, by taking the other groups from the totals.
    """

    def is_few(rows: Any, declined: Any) -> Any:
        return (rows < FEWEST_PEOPLE) | ((declined > 0) & (declined < FEWEST_PEOPLE))

    is_hidden = is_few(n_rows, n_declined)
    smallest_first = np.lexsort((n_rows, n_declined == 0))
    for group in smallest_first:
        if is_hidden.any() and is_few(n_rows[is_hidden].sum(), n_declined[is_hidden].sum()):
            is_hidden[group] = True
    return is_hidden


def _measure(
    line: dict[Any, Any], name: str, style: Callable[[float], str], top: float
) -> dict[str, Any]:
    """A figure and its interval, as texts and as places on an axis from 0 to 100."""
    value, low, high = line[name], line[f"{name}_low"], line[f"{name}_high"]
    places = np.round(100 * np.array([value, low, high]) / top, 1).tolist()
    return dict(zip(("at", "low", "high"), places, strict=True)) | {
        "text": None if np.isnan(value) else style(value),
        "interval": None if np.isnan(low) else f"{style(low)} to {style(high)}",
    }
