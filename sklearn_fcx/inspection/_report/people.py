"""The people whom a report lists, as plain values and finished texts for the page's script."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._explaining.task import Task
from ..._results.explanation import Explanation
from ..._results.record import options_of, row_label
from ..._results.text import caveats
from ..._results.values import is_short
from ..._results.wording import Wording
from ..._tables.dtypes import conform
from ..._tables.format_strings import figure, percent, shown
from .._effects import Curve, Effects, effects_of, scores_at, scores_of
from .._notices import notices_for
from .._obstacles.trials import has_no_answer
from .policy import Policy
from .totals import OUTCOMES, cost_text

_N_REASONS = 4
_DIGITS = 10  # of a place on an axis; more would only make the file larger
_MARGINS = {
    "min_survival": "too few retrained models accept it",
    "tolerance": "not enough if what follows is weaker or stronger",
}


class People:
    def __init__(
        self, task: Task, explanation: Explanation, wording: Wording, policy: Policy
    ) -> None:
        self._task = task
        self._explanation = explanation
        self._wording = wording
        self._policy = policy
        self._landmarks = [0, 1] if task.fitted.model.profile.output.is_probability else []

    def listed(self, positions: np.ndarray, groups: Any) -> list[dict[str, Any]]:
        if not len(positions):
            return []
        task, explanation = self._task, self._explanation
        scores = scores_of(task.bind(positions)).to_dict("records")
        letters = [None] * len(positions)
        if task.fitted.has_rows:  # reasons need them
            letters = notices_for(task, explanation, positions, _N_REASONS, groups)["text"].tolist()
        options = self._options(positions)
        nearest = self._nearest(positions[has_no_answer(explanation.status.iloc[positions])])
        return [
            {
                "label": row_label(explanation, position),
                "status": explanation.status.iloc[position],
                "outcome": OUTCOMES[explanation.status.iloc[position]][0],
                "score": _sortable(score["score"], self._score(score)),
                "cost": options[position][0]["cost"] if options[position] else None,
                "gap": nearest[position]["gap"] if position in nearest else None,
                "values": self._values(explanation.original.iloc[[position]]),
                "notice": letter,
                "options": options[position],
                "nearest": nearest.get(position),
            }
            for position, score, letter in zip(positions.tolist(), scores, letters, strict=True)
        ]

    def _score(self, point: dict[Any, Any]) -> str:
        """It is never rounded onto its cut-off, or past it."""
        cutoffs = [point[end] for end in ("low", "high") if not np.isnan(point[end])]
        return figure(point["score"], landmarks=[*self._landmarks, *cutoffs])

    def _values(self, row: pd.DataFrame) -> list[str]:
        wording, texts = self._wording, []
        for name, cell in zip(wording.context.columns, row.to_numpy(object)[0], strict=True):
            is_long = isinstance(cell, float) and np.isfinite(cell) and not is_short(cell)
            texts.append(wording.formatted(name, cell, figure(cell) if is_long else shown(cell)))
        return texts

    def _nearest(self, positions: np.ndarray) -> dict[int, dict[str, Any]]:
        """For those with no option: the allowed row that came nearest, and how near."""
        if not len(positions):
            return {}
        task, explanation = self._task, self._explanation
        rows = explanation.closest.loc[positions]
        frame = conform(task.table.schema, rows, task.request.rules.facts.reaches(), False)
        scores = scores_at(task.bind(positions), frame.reset_index(drop=True)).to_dict("records")
        nearest = {}
        for position, score in zip(positions.tolist(), scores, strict=True):
            before = self._values(explanation.original.iloc[[position]])
            pairs = zip(
                self._wording.context.columns,
                before,
                self._values(rows.loc[[position]]),
                strict=True,
            )
            gap = np.fmax(score["low"] - score["score"], score["score"] - score["high"]).clip(min=0)
            text = f"It scores {self._score(score)}"
            if score["passes"]:
                text += ", which is enough for the model. Something else stands in the way"
            elif gap > 0:
                text += f", which is {figure(gap, 2)} short"
            nearest[position] = {
                "changes": [
                    [self._wording.name(n), old, new] for n, old, new in pairs if old != new
                ],
                "text": f"{text}.",
                "gap": None if np.isnan(gap) else _sortable(gap, figure(gap, 2)),
            }
        return nearest

    def _options(self, positions: np.ndarray) -> dict[int, list[dict[str, Any]]]:
        details = {at: options_of(self._explanation, at) for at in positions.tolist()}
        answers = [
            (position, rank) for position, own in details.items() for rank in range(len(own))
        ]
        effects = effects_of(self._task, self._explanation, answers, self._wording)
        options: dict[int, list[dict[str, Any]]] = {position: [] for position in details}
        for (position, rank), own in zip(answers, effects, strict=True):
            options[position].append(self._option(details[position][rank], own))
        return options

    def _option(self, details: dict[str, Any], effects: Effects) -> dict[str, Any]:
        cost = cost_text(details["cost"])
        facts = [f"Cost {cost}" + ", proved the cheapest" * details["optimal"]]
        if not np.isnan(details["survival"]):
            facts.append(f"{percent(details['survival'])} of retrained models accept it")
        stages = effects.stages.assign(gain=effects.stages["score"].diff().fillna(0))
        return {
            "cost": _sortable(details["cost"], cost),
            "facts": ". ".join([*facts, *caveats(details, self._wording)]) + ".",
            "stages": [
                {
                    "name": name,
                    "score": _plain([stage["score"]])[0],
                    "cutoffs": _plain([stage["low"], stage["high"]]),
                    "text": self._score(stage),
                    "gain": ("\u2212" if stage["gain"] < 0 else "+")
                    + figure(abs(stage["gain"]), 3),
                    "helps": stage["helps"],
                }
                for name, stage in zip(stages.index, stages.to_dict("records"), strict=True)
            ],
            "curves": list(map(self._curve, effects.curves)),
        }

    def _curve(self, curve: Curve) -> dict[str, Any]:
        points = curve.points
        lines = points.to_dict("records")
        return {
            "name": curve.name,
            "chosen": curve.chosen,
            "labels": points["label"].tolist(),
            "scores": _plain(points["score"]),
            "texts": list(map(self._score, lines)),
            "cutoffs": [
                _plain(points[end]) for end in ("low", "high") if points[end].notna().all()
            ],
            "verdicts": list(map(self._verdict, lines)),
            "works": points["works"].astype(int).tolist(),
        }

    def _verdict(self, point: dict[Any, Any]) -> str:
        if point["works"]:
            return "works"
        if not point["passes"]:
            return "not enough"
        fault = point["fault"]
        return (
            f"but {_MARGINS[fault]}"
            if fault in _MARGINS
            else f"but it fails this: {self._policy.broken(fault)}"
        )


def _sortable(number: float, text: str) -> dict[str, Any]:
    return {"number": float(number), "text": text}


def _plain(numbers: Any) -> list[float | None]:
    return [float(f"{number:.{_DIGITS}g}") if np.isfinite(number) else None for number in numbers]
