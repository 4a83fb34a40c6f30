"""What each step of an option adds to the model's score, and how the score varies with its size.

The report and `EffectsDisplay` both show these figures. Every score is the user's own model's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._explaining.chunk import Chunk
from .._explaining.task import Task
from .._expressions.saying import class_names
from .._models.goals import Verdict
from .._problem.bound_rules import BoundRules
from .._problem.breaches import breaches
from .._problem.definitions import Stage
from .._results.action_words import ActionWords
from .._results.change_words import ChangeWords
from .._results.explanation import Explanation
from .._results.lines import Line, lines_of
from .._results.record import Answer, Change, Taken
from .._results.telling import Telling
from .._results.values import is_flag
from .._results.wording import Wording

_MOST_POINTS = 40  # of one curve
_FEWEST_STEPS = 10
_REACH = 2.5  # a number's curve goes this many times as far as the advice does
_ANSWERS_AT_ONCE = 200


@dataclass(frozen=True)
class Effects:
    """Each table has the `score`, and what it must reach, `low` and `high`, with any headroom.

    `passes` is the model's verdict. `works` also takes in the rules and the margins, and `fault`
    names the first of those that fails. A stage `helps` unless it leads away from the goal.
    """

    stages: pd.DataFrame  # by name: the row as it is, and then after each step in turn
    curves: list[Curve]


@dataclass(frozen=True)
class Curve:
    """One step at several sizes, with the option's other steps as they are."""

    name: str
    points: pd.DataFrame  # by the size, with the step's sentence as `label`
    chosen: int  # the point that is advised


def score_name(task: Task) -> str:
    profile, target = task.fitted.model.profile, task.settings.target
    if not profile.classes:
        return "the prediction"
    classes = "the target" if target is None else class_names(target)
    if profile.output.is_probability:
        return f"the probability of {classes}"
    if profile.output.is_label:
        return f"the decision, which is 1 for {classes}"
    return f"the model's lead for {classes}"


def line_name(task: Task) -> str:
    """What the score must reach."""
    has_rivals = len(task.fitted.model.profile.classes) > 2 and task.settings.threshold is None
    name = "what it takes to lead the other classes" if has_rivals else "the cut-off"
    return name + ", with the headroom" * bool(task.settings.headroom)


def scores_of(chunk: Chunk) -> pd.DataFrame:
    """What the model says of the rows as they are: the `score`, `low`, `high` and `passes`."""
    return _scores(chunk, chunk.before, chunk.aims)


def scores_at(chunk: Chunk, frame: pd.DataFrame) -> pd.DataFrame:
    """The same, for one changed row of each."""
    each = np.arange(len(frame))
    return _scores(chunk, chunk.verify(frame, each), chunk.aims_of(frame, each))


def _scores(chunk: Chunk, verdict: Verdict, aims: np.ndarray) -> pd.DataFrame:
    goal, output = chunk.goal, chunk.goal.profile.output
    low, high = np.full((2, len(aims)), np.nan)
    if not goal.profile.classes:
        score = verdict.prediction
        low, high = np.where(np.isinf(aims[:, :2]), np.nan, aims[:, :2]).T
        low, high = low + goal.headroom, high - goal.headroom
    elif output.is_probability:
        score, low = verdict.probability, goal.needed_probability(aims) + goal.headroom
        # With several classes and no cut-off, the margin is the logarithm of the lead.
        low = np.where(np.isnan(low), score * np.exp(-verdict.margin), low)
    elif output.is_label:
        score = verdict.valid
    else:
        score, low = verdict.margin, np.zeros(len(aims))
    columns = {"score": np.array(score, float), "low": low, "high": high, "passes": verdict.valid}
    return pd.DataFrame(columns | {"margin": verdict.margin})


def effects_of(
    task: Task, explanation: Explanation, answers: list[Answer], wording: Wording
) -> list[Effects]:
    effects = []
    for start in range(0, len(answers), _ANSWERS_AT_ONCE):
        some = answers[start : start + _ANSWERS_AT_ONCE]
        effects += _effects_of_some(task, explanation, some, wording)
    return effects


def _effects_of_some(
    task: Task, explanation: Explanation, answers: list[Answer], wording: Wording
) -> list[Effects]:
    """The model is asked once about the plans of all these answers."""
    chunk = task.bind(np.array([position for position, _ in answers]))
    plans = explanation._context.plans[explanation.details.index.get_indexer(answers)]
    options = [
        _Option(chunk, source, plans[source], lines_of(explanation, answer, wording), wording)
        for source, answer in enumerate(answers)
    ]
    tried = [option.plans() for option in options]
    sources = np.repeat(np.arange(len(tried)), list(map(len, tried)))
    varied = [line for option in options for line in option.varied()]
    table = _judged(task, chunk, np.vstack(tried), sources)
    table["label"] = _sentences(task, chunk, np.vstack(tried), sources, varied, wording)
    as_they_are = scores_of(chunk).assign(works=False)
    return [
        option.effects(as_they_are.iloc[[source]], table[sources == source])
        for source, option in enumerate(options)
    ]


def _judged(task: Task, chunk: Chunk, plans: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
    judgement = chunk.judge(plans, sources)
    works = judgement.works(chunk.min_survival)
    faults = np.where(judgement.is_feasible, "min_survival", "tolerance").astype(object)
    at = np.flatnonzero(judgement.verdict.valid & ~judgement.is_feasible)
    if len(at):
        rules = BoundRules(task.request.rules, chunk.table.take(sources[at]))
        story = rules.play(rules.amounts(plans[at]), np.arange(len(at)))
        broken = breaches(task.request.rules, rules, judgement.outcomes[at], story)
        for label, who in reversed(broken.items()):
            faults[at[who]] = label
    table = _scores(chunk, judgement.verdict, judgement.aims)
    faults[works | ~judgement.verdict.valid] = None
    return table.assign(works=works, fault=faults)


def _sentences(
    task: Task,
    chunk: Chunk,
    plans: np.ndarray,
    sources: np.ndarray,
    varied: list[tuple[Line, int] | None],
    wording: Wording,
) -> list[str | None]:
    """For each plan, the sentence of the step that is `varied` in it, as a letter would have it."""
    rules = chunk.rules
    story = rules.play(rules.amounts(plans), sources)
    frame = chunk.table.build(rules.rows.storable(story.final), sources)
    answers = [(at, 0) for at in range(len(plans))]
    telling = Telling(task, answers, chunk.table.positions[sources], frame)
    taken = telling.actions(story, np.zeros(plans.shape))
    wording = wording.with_context(replace(wording.context, taken=taken, computed={}))

    def sentence(at: int, line: Line, k: int) -> str:
        if plans[at, k] == rules.limits.origin[sources[at], k]:
            return (
                f"{line.name}: no change" if isinstance(line.step, Change) else "Without this step"
            )
        if isinstance(line.step, Change):
            value = float(plans[at, k])
            after = int(value) if value.is_integer() else value
            return ChangeWords(replace(line.step, after=after), wording).sentence()
        [step] = (each for each in taken[at, 0] if each.name == line.subject)
        return ActionWords(step.name, step.amount, wording, step).sentence()

    return [None if each is None else sentence(at, *each) for at, each in enumerate(varied)]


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
        cells = self._rules.play(self._rules.amounts(plans), sources).after(Stage.STEP)
        is_inside = self._rules.rows.bounds.contains(cells, sources)
        is_kept = is_inside[:, self._rules.facts.each("is_stepped")].all(1) | (
            plans[:, k] == self._plan[k]
        )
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

    def varied(self) -> list[tuple[Line, int] | None]:
        """For each of the `plans`, the step whose size it varies, and that step's choice."""
        points = [(line, k) for line, k, sizes in self._sized for _ in sizes]
        return [*[None] * (1 + len(self._steps)), *points]

    def effects(self, as_it_is: pd.DataFrame, table: pd.DataFrame) -> Effects:
        # With nothing assumed, doing nothing is the row as it is.
        names = ["As it stands", *(line.text for line, _ in self._steps)]
        start = len(names)
        stages = table.iloc[:start]
        if self._rules.facts.may_do_nothing:
            names.insert(1, ". ".join(self._assumed) or "What happens meanwhile")
            stages = pd.concat([as_it_is, stages])
        curves = []
        for line, k, sizes in self._sized:
            points = table.iloc[start : start + len(sizes)]
            values = self._rules.amounts(self._with(k, sizes))[:, k]
            chosen = int(np.searchsorted(sizes, self._plan[k]))
            curves.append(Curve(line.name, points.set_axis(values), chosen))
            start += len(sizes)
        stages = stages.assign(helps=~(stages["margin"].diff() < 0))
        return Effects(stages.set_axis(names), curves)
