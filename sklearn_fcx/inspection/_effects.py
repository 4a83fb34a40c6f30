"""What each step of an option adds to the model's score, and how the score varies with its size.

The report and `EffectsDisplay` both show these figures. Every score is the user's own model's.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._explaining.chunk import Chunk
from .._explaining.task import Task
from .._results.action_words import ActionWords
from .._results.explanation import Explanation
from .._results.lines import Line, lines_of
from .._results.record import Answer, Taken
from .._results.values import is_flag
from .._results.wording import Wording

_MOST_POINTS = 40  # of one curve
_FEWEST_STEPS = 10
_REACH = 2.5  # a number's curve goes this many times as far as the advice does
_ANSWERS_AT_ONCE = 200


@dataclass(frozen=True)
class Effects:
    """Each table has the `score`, the cut-offs `low` and `high`, `passes` and `works`.

    `passes` is the model's verdict. `works` also takes in the rules, and any floor.
    """

    stages: pd.DataFrame  # by name: the row as it is, and then after each step in turn
    curves: list[Curve]


@dataclass(frozen=True)
class Curve:
    """One step at several sizes, with the option's other steps as they are."""

    name: str
    points: pd.DataFrame  # by the size, with its `label` too
    chosen: int  # the point that is advised


def score_name(task: Task) -> str:
    profile = task.fitted.model.profile
    if profile.output.is_probability:
        return "the probability of the target"
    if profile.output.is_label:
        return "the decision, which is 1 for the target"
    return "the model's lead for the target" if profile.classes else "the prediction"


def scores_of(chunk: Chunk, outcomes: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
    """Ask the model about changed rows: the `score`, `low`, `high` and `passes`."""
    frame = chunk.table.build(outcomes, sources)
    verdict, aims = chunk.verify(frame, sources), chunk.aims_of(frame, sources)
    goal, output = chunk.goal, chunk.goal.profile.output
    low, high = np.full((2, len(sources)), np.nan)
    if not goal.profile.classes:
        score = verdict.prediction
        low, high = np.where(np.isinf(aims[:, :2]), np.nan, aims[:, :2]).T
    elif output.is_probability:
        score, low = verdict.probability, goal.needed_probability(aims)
    elif output.is_label:
        score = verdict.valid
    else:
        score, low = verdict.margin, np.zeros(len(sources))
    columns = {"score": np.array(score, float), "low": low, "high": high, "passes": verdict.valid}
    return pd.DataFrame(columns)


def effects_of(task: Task, explanation: Explanation, answers: list[Answer]) -> list[Effects]:
    effects = []
    for start in range(0, len(answers), _ANSWERS_AT_ONCE):
        some = answers[start : start + _ANSWERS_AT_ONCE]
        effects += _effects_of_some(task, explanation, some)
    return effects


def _effects_of_some(task: Task, explanation: Explanation, answers: list[Answer]) -> list[Effects]:
    """The model is asked once about the plans of all these answers."""
    chunk = task.bind(np.array([position for position, _ in answers]))
    plans = explanation._context.plans[explanation.details.index.get_indexer(answers)]
    wording = Wording(explanation._context)
    options = [
        _Option(chunk, source, plans[source], lines_of(explanation, answer, wording), wording)
        for source, answer in enumerate(answers)
    ]
    tried = [option.plans() for option in options]
    sources = np.repeat(np.arange(len(tried)), list(map(len, tried)))
    table = _judged(chunk, np.vstack(tried), sources)
    as_they_are = scores_of(chunk, chunk.table.origin, np.arange(len(answers))).assign(works=False)
    return [
        option.effects(as_they_are.iloc[[source]], table[sources == source])
        for source, option in enumerate(options)
    ]


def _judged(chunk: Chunk, plans: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
    outcomes = chunk.rules.outcomes_past_limits(plans, sources)
    table = scores_of(chunk, outcomes, sources)
    works = table["passes"].to_numpy() & chunk.rules.complete(plans, sources)[1]
    if chunk.min_survival:
        survival = chunk.survival_of_outcomes(outcomes[works], sources[works])
        works[works] = survival >= chunk.min_survival
    return table.assign(works=works)


class _Option:
    """Lays out the plans to try for one answer, and puts their scores together."""

    def __init__(
        self, chunk: Chunk, source: int, plan: np.ndarray, lines: list[Line], wording: Wording
    ) -> None:
        self._rules = chunk.rules
        self._source = source
        self._plan = plan
        self._wording = wording
        self._origin = chunk.rules.limits.origin[source]
        self._steps = [(line, self._choice_of(line)) for line in lines if line.is_own]
        self._assumed = [line.text for line in lines if line.is_assumed]
        sized = [(line, k, self._sizes(k)) for line, k in self._steps if self._has_size(k)]
        self._sized = [each for each in sized if len(each[2]) > 1]

    def _choice_of(self, line: Line) -> int:
        schema, context = self._rules.table.schema, self._wording.context
        if isinstance(line.step, Taken):
            return len(schema.features) + list(context.actions).index(line.subject)
        return schema.locate(schema.columns[context.columns.index(line.subject)], "")

    def _has_size(self, k: int) -> bool:
        feature = self._rules.features[k]
        return feature.is_number and not is_flag(feature)

    def _sizes(self, k: int) -> np.ndarray:
        """Evenly spaced values of the choice `k`, among them the advised one, and doing nothing."""
        limits, at = self._rules.limits, np.array(k)
        ends = [limits.low[self._source, k], limits.high[self._source, k]]
        low, high, own, chosen = limits.grid.index(np.r_[ends, self._origin[k], self._plan[k]], at)
        if self._rules.features[k].columns and not np.isnan(own):
            far = own + np.sign(chosen - own or 1) * max(_REACH * abs(chosen - own), _FEWEST_STEPS)
            low, high = max(low, min(own, far)), min(high, max(own, far))
        stride = max(np.ceil((high - low) / _MOST_POINTS), 1)
        places = np.arange(chosen - (chosen - low) // stride * stride, np.floor(high) + 1, stride)
        sizes = np.unique(np.r_[limits.grid.value(places, at), self._origin[k], self._plan[k]])
        plans = self._with(k, sizes[~np.isnan(sizes)])
        # The model is shown no row that an action has taken past its limits, such as below 0.
        sources = np.full(len(plans), self._source)
        is_inside = self._rules.rows.bounds.contains(self._rules.cells(plans, sources), sources)
        is_kept = is_inside[:, self._rules.facts.acted].all(1) | (plans[:, k] == self._plan[k])
        return plans[is_kept, k]

    def _with(self, k: int, sizes: np.ndarray) -> np.ndarray:
        plans = np.tile(self._plan, (len(sizes), 1))
        plans[:, k] = sizes
        return plans

    def plans(self) -> np.ndarray:
        """Doing nothing; each further step; and then the points of each curve."""
        stages = np.tile(self._origin, (1 + len(self._steps), 1))
        for place, (_, k) in enumerate(self._steps, 1):
            stages[place:, k] = self._plan[k]
        return np.vstack([stages, *(self._with(k, sizes) for _, k, sizes in self._sized)])

    def effects(self, as_it_is: pd.DataFrame, table: pd.DataFrame) -> Effects:
        # With nothing assumed, doing nothing is the row as it is.
        names = ["As it stands", *(line.text for line, _ in self._steps)]
        start = len(names)
        stages = table.iloc[:start]
        if self._rules.facts.meanwhile:
            names.insert(1, ". ".join(self._assumed) or "What happens meanwhile")
            stages = pd.concat([as_it_is, stages])
        curves = []
        for line, k, sizes in self._sized:
            points = table.iloc[start : start + len(sizes)]
            values = self._rules.amounts(self._with(k, sizes))[:, k]
            points = points.assign(label=[self._label(line, value) for value in values.tolist()])
            chosen = int(np.searchsorted(sizes, self._plan[k]))
            curves.append(Curve(line.name, points.set_axis(values), chosen))
            start += len(sizes)
        return Effects(stages.set_axis(names), curves)

    def _label(self, line: Line, value: float) -> str:
        if isinstance(line.step, Taken):
            return ActionWords(line.subject, value, self._wording, None).amount_text()
        return self._wording.value(line.subject, int(value) if value.is_integer() else value)
