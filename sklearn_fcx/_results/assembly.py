"""Make an `Explanation` from what the engine found."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import rank_within
from .._core.features import Feature, changed_cells
from .._explaining.outcome import Outcome, as_far_as_known
from .._explaining.task import Task
from .._models.fingerprint import combined
from .._problem.bound_rules import BoundRules
from .._problem.facts import RuleFacts
from .._tables.dtypes import in_dtypes_of
from .._tables.schema import Schema
from .._version import __version__
from .explanation import Explanation
from .privacy import pared
from .record import Answer, Context, Stops, Taken
from .stored_call import stored_call
from .telling import Telling


def assemble(task: Task, outcome: Outcome) -> Explanation:
    query = task.query
    schema = task.table.schema
    answers = in_dtypes_of(query, schema, outcome.answers).set_axis(outcome.index)
    missed = np.flatnonzero((outcome.status != "found") & (outcome.status != "already_target"))
    closest = query.iloc[:0]
    if len(missed):
        closest = in_dtypes_of(query, schema, task.table.build(outcome.closest[missed], missed))
    cells = _ChangedCells(task, outcome)
    changes = cells.as_frame(query, answers)
    names = query.columns.tolist()
    facts = task.request.rules.facts
    stepped = [(j, own.feature) for j, own in enumerate(facts.features) if own.steps]
    stops, taken = _told(task, outcome)
    context = Context(
        condition=task.request.goal.for_aims(outcome.aims),
        asked_for=str(task.request.goal),
        goals=list(map(task.request.goal.terms, outcome.aims)),
        features=_features_by_name(schema, names, cells, changes),
        follows=~cells.acted[cells.answer, cells.feature],
        change_costs=cells.costs(outcome.cell_costs),
        steps={names[f.columns[0]]: float(facts[j].step) for j, f in stepped},
        listed={
            names[f.columns[0]]: _listed_in_ranges(facts, j, outcome)
            for j, f in enumerate(schema.features)
        },
        terms=terms_of(task),
        call=stored_call(task),
        stops=stops,
        unsure=[
            names[schema.features[d.feature].columns[0]] for d in facts.definitions if d.tolerance
        ],
        columns=names,
        actions={action.name: action._only_words() for action in task.request.rules.actions},
        rule_names=[rule._label for rule in (*task.settings.rules, *task.request.rules.as_given)],
        own_columns=[
            n for n, own in zip(names, schema.columns, strict=True) if own not in facts.closed
        ],
        taken=taken,
        overshooting=_overshooting(task, outcome),
        plans=outcome.plans,
        identity=task.fitted.identity,
        settings=task.settings,
    )
    return Explanation(
        original=query.copy(),
        status=pd.Series(outcome.status, index=query.index, name="status", dtype=object),
        counterfactuals=answers,
        details=as_far_as_known(outcome.details, task.fitted.has_rows),
        changes=changes,
        closest=closest.set_axis(pd.Index(missed, name="position")),
        annotations=_annotated(
            changes, cells.feature, outcome.annotations, context, len(schema.features)
        ),
        _context=context,
    )


def _told(
    task: Task, outcome: Outcome
) -> tuple[dict[Answer, dict[Any, Stops]], dict[Answer, list[Taken]]]:
    if not task.request.rules.definitions or not len(outcome.cells):
        return {}, {}
    rules = BoundRules(task.request.rules, task.table)
    story = rules.play(rules.amounts(outcome.plans), outcome.cells.sources)
    answers, sources = outcome.index.tolist(), outcome.cells.sources
    telling = Telling(task, answers, sources, outcome.answers, outcome.annotations)
    return telling.stops(story), telling.actions(story, outcome.cell_costs)


def _overshooting(task: Task, outcome: Outcome) -> set[tuple[Answer, Any]]:
    if (notes := outcome.annotations) is None:
        return set()
    names = [task.query.columns[feature.columns[0]] for feature in task.table.schema.features]
    names += task.request.rules.facts.action_names
    lines = notes.loc[notes["may_overshoot"].astype(bool), ["position", "rank", "feature"]]
    return {((position, rank), names[k]) for position, rank, k in lines.to_numpy().tolist()}


def _features_by_name(
    schema: Schema, names: list[Any], cells: _ChangedCells, changes: pd.DataFrame
) -> dict[Any, Feature]:
    ends = changes[["before", "after"]].to_numpy()
    by_name: dict[Any, Feature] = {}
    for j, feature in enumerate(schema.features):
        values = ends[cells.feature == j].ravel() if feature.kind == "category" else np.zeros(0)
        own = pared(feature, set(values[pd.notna(values)]))
        by_name |= {names[c]: own for c in feature.columns}
    return {name: by_name[name] for name in names}


def _listed_in_ranges(facts: RuleFacts, j: int, outcome: Outcome) -> tuple[float, ...]:
    """Of the only values of a number that has few, those that some annotation offers."""
    if outcome.annotations is None or not facts[j].listed:
        return ()
    own = outcome.annotations[outcome.annotations["feature"] == j]
    return tuple(v for v in facts[j].listed if ((own["low"] <= v) & (v <= own["high"])).any())


def terms_of(task: Task) -> dict[str, Any]:
    """What a call's answers are found under, as plain values."""
    request = task.request
    seconds = request.rules.facts.second_models
    weights = zip(task.table.schema.features, request.weights.tolist(), strict=True)
    return {
        "rules": [rule._name or repr(rule) for rule in request.rules.whole_rules],
        "costs": {str(name): repr(cost) for name, cost in request.costs.items()},
        "solver": request.solver,
        "package_version": __version__,
        "feature_weights": {
            str(feature.name): weight for feature, weight in weights if weight != 1
        },
        "change_cost": request.change_cost,
        "robustness": request.robustness,
        "min_survival": request.min_survival,
        "model": combined([task.fitted.fingerprint, *(second.fingerprint for second in seconds)]),
    }


class _ChangedCells:
    """`answer`, `column` and `feature` have an entry for each cell that an answer changes."""

    def __init__(self, task: Task, outcome: Outcome) -> None:
        self._schema = schema = task.table.schema
        self._positions = outcome.cells.sources
        self._ranks = rank_within(self._positions)
        self._actions = outcome.plans[:, : len(schema.features)]
        self._after = outcome.values
        before = task.table.origin[self._positions]
        self.acted = changed_cells(self._actions, before)

        moved = changed_cells(self._after, before)
        changed = np.zeros(outcome.answers.shape, bool)
        feature_of_column = np.zeros(len(schema.columns), int)
        for j, feature in enumerate(schema.features):
            for member, c in enumerate(feature.columns):
                feature_of_column[c] = j
                changed[:, c] = moved[:, j]
                if feature.kind == "group":  # only the old level's column and the new one's switch
                    changed[:, c] &= (before[:, j] == member) | (self._after[:, j] == member)
        self.answer, self.column = np.nonzero(changed)
        self.feature = feature_of_column[self.column]

    def as_frame(self, query: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
        positions = self._positions[self.answer]
        before = _cells(query, positions, self.column)
        after = _cells(answers, self.answer, self.column)
        columns = {
            "position": positions,
            "rank": self._ranks[self.answer],
            "feature": pd.Series(query.columns.to_numpy(object)[self.column], dtype=object),
            "before": pd.Series(before, dtype=object),
            "after": pd.Series(after, dtype=object),
        }
        return pd.DataFrame(columns, copy=False)

    def costs(self, by_feature: np.ndarray) -> np.ndarray:
        """The two columns of a switch within a one-hot group share its cost."""
        n_cells = np.zeros(by_feature.shape)
        np.add.at(n_cells, (self.answer, self.feature), 1)
        return by_feature[self.answer, self.feature] / n_cells[self.answer, self.feature]


def _annotated(
    changes: pd.DataFrame,
    features: np.ndarray,
    by_feature: pd.DataFrame | None,
    context: Context,
    n_features: int,
) -> pd.DataFrame | None:
    """The lines of `changes`, and then one for each action, which goes from 0 to its amount."""
    if by_feature is None:
        return None
    lines = [(*answer, t.name, 0, t.amount) for answer, some in context.taken.items() for t in some]
    if lines:
        actions = pd.DataFrame(lines, columns=changes.columns).astype(changes.dtypes)
        changes = pd.concat([changes, actions], ignore_index=True)
        features = np.r_[features, n_features + actions["feature"].map(list(context.actions).index)]
    keys = pd.MultiIndex.from_arrays([changes["position"], changes["rank"], features])
    notes = by_feature.set_index(["position", "rank", "feature"]).reindex(keys)
    notes = notes.drop(columns=["working", "may_overshoot"])
    return pd.concat([changes, notes.reset_index(drop=True)], axis=1)


def _cells(frame: pd.DataFrame, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Python objects, except that a float32 stays one, so that it still prints as typed."""
    used, places = np.unique(columns, return_inverse=True)
    part = frame.take(used, axis=1)
    cells = part.to_numpy(object)[rows, places]
    is_single = np.array([dtype.name in ("float32", "Float32") for dtype in part.dtypes], bool)
    for at in np.flatnonzero(is_single[places] & pd.notna(cells)):
        cells[at] = np.float32(cells[at])
    return cells
