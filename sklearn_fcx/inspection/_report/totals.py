"""The figures of a report that cover all rows. None of them holds a row's label or values."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ... import constraints as c
from ..._explaining.task import Task
from ..._problem.rule import Rule
from ..._results.explanation import Explanation
from ..._results.rulebook import LEARNED, decision_in_words, rulebook
from ..._results.tables import best_details
from ..._results.values import shown
from ..._results.wording import Wording
from .._audit import MEASURES, audit
from .._importance import feature_importance
from .._obstacles.relaxing import Relaxation, all_relaxations
from .._obstacles.trials import blocked_by_floor, has_no_answer, relaxed, with_progress

# By status: its name on the page, and what that means.
OUTCOMES = {
    "found": ("Served", "have an option"),
    "impossible": ("Hopeless", "are proved to have none"),
    "not_found": ("Unsettled", "have none, and no proof"),
}
_N_BINS = 24
_SMALLEST_PRIVATE_GROUP = 5
_SIDES = {"down": "fall", "up": "rise", "low": "lowest value", "high": "highest value"}


def overview(task: Task, explanation: Explanation) -> dict[str, Any]:
    counts = explanation.status.value_counts()
    n_declined = int(counts.drop("already_target", errors="ignore").sum())
    parts: list[dict[str, Any]] = [
        {"status": status, "name": name, "meaning": meaning, "n": int(counts.get(status, 0))}
        for status, (name, meaning) in OUTCOMES.items()
    ]
    return {
        "decision": decision_in_words(task.fitted, task.settings),
        "n_rows": len(explanation.status),
        "n_declined": n_declined,
        "n_stuck": int(has_no_answer(explanation.status).sum()),
        "parts": [part | {"share": part["n"] / max(n_declined, 1)} for part in parts],
        "charts": _charts(best_details(explanation)),
    }


def _charts(best: pd.DataFrame) -> list[dict[str, Any]]:
    if best.empty:
        return []
    cost, survival = best["cost"], best["survival"]
    proved = f"{best['optimal'].sum():,} of {len(best):,} are proved to be the cheapest"
    highest = cost.max() or 1.0
    charts = [
        {
            "name": "Cost of each person's best option",
            "summary": f"Median {cost.median():.2f}, mean {cost.mean():.2f}. {proved}.",
            "heights": _heights(cost, 0, highest),
            "low": "0",
            "high": f"{highest:.2f}",
        }
    ]
    if survival.notna().all():
        lowest = min(np.floor(10 * survival.min()) / 10, 0.5)
        charts.append(
            {
                "name": "Survival after retraining",
                "summary": f"On average, {survival.mean():.0%} of retrained models accept it.",
                "heights": _heights(survival, lowest, 1),
                "low": f"{lowest:.0%}",
                "high": "100%",
            }
        )
    return charts


def _heights(numbers: pd.Series, low: float, high: float) -> list[float]:
    counts = np.histogram(numbers, _N_BINS, (low, high))[0]
    return (100 * counts / counts.max()).round(1).tolist()


def policy(task: Task, wording: Wording) -> dict[str, Any]:
    book = rulebook(task.fitted, task.settings)
    is_learned = book["meaning"].str.startswith(LEARNED).astype(bool)
    unnamed = {rule._label: _name_of(rule, wording) for rule in task.settings.rules}
    rules = [
        {"name": unnamed.get(name, name), "meaning": meaning}
        for name, _, meaning in book[~is_learned].itertuples(index=False)
    ]
    if task.settings.min_survival:
        share = f"{task.settings.min_survival:.0%}"
        meaning = f"An option is offered only if at least {share} of retrained models accept it."
        rules.append({"name": "Floor", "meaning": meaning})
    invariants = [meaning.removeprefix(LEARNED) for meaning in book["meaning"][is_learned]]
    return {"rules": rules, "invariants": invariants * (task.settings.plausibility is not None)}


def _name_of(rule: Rule, wording: Wording) -> str:
    """A rule's label or name, or else its kind. Its repr would only repeat its meaning."""
    name = wording.name(rule._label)
    return type(rule).__name__ if name == repr(rule) else name


def asked(explanation: Explanation, wording: Wording) -> list[dict[str, Any]]:
    shares = feature_importance(explanation)["share"]
    return [
        {"name": wording.name(name), "share": share} for name, share in shares.items() if share > 0
    ]


def blocks(task: Task, explanation: Explanation, wording: Wording) -> list[dict[str, Any]]:
    """For each relaxation of `why_not`, how many of the rows with no answer it would serve."""
    stuck = np.flatnonzero(has_no_answer(explanation.status))
    if not len(stuck):
        return []
    lines: list[dict[str, Any]] = []
    if task.settings.min_survival:
        lines.append({"name": "The floor on survival", "n": len(blocked_by_floor(task, stuck))})
    for place, rule, relaxation in with_progress(task, all_relaxations(task), "Relaxing rules"):
        _, outcome = relaxed(task, stuck, {place: relaxation.instead})
        n_served = int((~has_no_answer(outcome.status)).sum())
        lines.append({"name": _relaxation_name(rule, relaxation, wording), "n": n_served})
    return sorted(lines, key=lambda line: -line["n"])


def _relaxation_name(rule: Rule, relaxation: Relaxation, wording: Wording) -> str:
    name = _name_of(rule, wording)
    if isinstance(rule, c.Action):
        return f"{name}: larger amounts"
    if relaxation.feature is None or not relaxation.instead:  # the whole rule is lifted
        return wording.name(rule._label)
    side = f", its {_SIDES[relaxation.side]}" if relaxation.side else ""
    return f"{name}: {wording.name(relaxation.feature)}{side}"


def groups(explanation: Explanation, by: Any, wording: Wording, is_private: bool) -> dict[str, Any]:
    """With `is_private`, a group so small that it would point to a person is left out."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups .* are too small")  # the page says so
        table = audit(explanation, by, random_state=0)
    is_hidden = is_private & (table["n_rows"] < _SMALLEST_PRIVATE_GROUP)
    table = table[~is_hidden]
    highest_cost = table[["median_cost", "median_cost_high"]].max(axis=None)
    scales = dict.fromkeys(MEASURES, ("{:.0%}", 1.0)) | {
        "median_cost": ("{:.2f}", highest_cost or 1)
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
        "smallest": _SMALLEST_PRIVATE_GROUP,
    }


def _measure(line: dict[Any, Any], name: str, style: str, top: float) -> dict[str, Any]:
    """A figure and its interval, as texts and as places on an axis from 0 to 100."""
    value, low, high = line[name], line[f"{name}_low"], line[f"{name}_high"]
    places = np.round(100 * np.array([value, low, high]) / top, 1).tolist()
    return dict(zip(("at", "low", "high"), places, strict=True)) | {
        "text": None if np.isnan(value) else style.format(value),
        "interval": None if np.isnan(low) else f"{style.format(low)} to {style.format(high)}",
    }
