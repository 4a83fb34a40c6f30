"""The people whom a report lists, as plain values for the page's script."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._explaining.task import Task
from ..._results.explanation import Explanation
from ..._results.record import options_of, row_label
from ..._results.text import caveats
from ..._results.values import is_short, shown
from ..._results.wording import Wording
from .._effects import Curve, Effects, effects_of, scores_of
from .._notices import notices_for
from .totals import OUTCOMES

_N_REASONS = 4
_DIGITS = 7  # of a score; more would only make the file larger


def people(
    task: Task, explanation: Explanation, positions: np.ndarray, groups: Any, wording: Wording
) -> list[dict[str, Any]]:
    if not len(positions):
        return []
    chunk = task.bind(positions)
    scores = _plain(scores_of(chunk, chunk.table.origin, np.arange(len(positions)))["score"])
    letters = [None] * len(positions)
    if task.fitted.has_rows:  # reasons need them
        letters = notices_for(task, explanation, positions, _N_REASONS, groups)["text"].tolist()
    details = {position: options_of(explanation, position) for position in positions.tolist()}
    answers = [(position, rank) for position, own in details.items() for rank in range(len(own))]
    effects = dict(zip(answers, effects_of(task, explanation, answers), strict=True))
    cells = explanation.original.iloc[positions].to_numpy(object)

    listed = []
    for (position, own), score, letter, row in zip(
        details.items(), scores, letters, cells, strict=True
    ):
        status = explanation.status.iloc[position]
        values = zip(wording.context.columns, row, strict=True)
        listed.append(
            {
                "label": row_label(explanation, position),
                "status": status,
                "outcome": OUTCOMES[status][0],
                "score": score,
                "cost": own[0]["cost"] if own else None,
                "values": [_value(name, cell, wording) for name, cell in values],
                "notice": letter,
                "options": [
                    _option(line, effects[position, rank], wording) for rank, line in enumerate(own)
                ],
            }
        )
    return listed


def _value(name: Any, cell: Any, wording: Wording) -> str:
    is_long = isinstance(cell, float) and not is_short(cell)
    decimals = max(wording.features[name].decimals, 2) if is_long else None
    return wording.formatted(name, cell, shown(cell, decimals))


def _option(details: dict[str, Any], effects: Effects, wording: Wording) -> dict[str, Any]:
    facts = [f"Cost {details['cost']:.2f}" + ", proved the cheapest" * details["optimal"]]
    if not np.isnan(details["survival"]):
        facts.append(f"{details['survival']:.0%} of retrained models accept it")
    stages = [
        {"name": name, "score": _plain([score])[0], "cutoffs": _plain([low, high])}
        for name, score, low, high in effects.stages[["score", "low", "high"]].itertuples()
    ]
    return {
        "facts": ". ".join([*facts, *caveats(details, wording)]) + ".",
        "stages": stages,
        "curves": list(map(_curve, effects.curves)),
    }


def _curve(curve: Curve) -> dict[str, Any]:
    points = curve.points
    return {
        "name": curve.name,
        "chosen": curve.chosen,
        "labels": points["label"].tolist(),
        "scores": _plain(points["score"]),
        "cutoffs": [_plain(points[end]) for end in ("low", "high") if points[end].notna().all()],
        "passes": points["passes"].astype(int).tolist(),
        "works": points["works"].astype(int).tolist(),
    }


def _plain(numbers: Any) -> list[float | None]:
    return [float(f"{number:.{_DIGITS}g}") if np.isfinite(number) else None for number in numbers]
