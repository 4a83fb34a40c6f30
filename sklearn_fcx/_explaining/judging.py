"""Judge changes that the user, or another tool, has made."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import rank_within
from .._core.features import changed_cells
from .._messages import listing, unknown, warn
from .._models.ask.asking import Model
from .._models.ask.scoring import ask
from .._problem.breaches import breaches
from .._problem.definitions import Stage
from .._problem.recognising import plans_behind, without_consequences
from .._problem.story import Story
from .._tables.dtypes import conform
from .._tables.forms import read_query
from .._tables.table import Table, warn_of_unseen
from .outcome import answer_index, as_far_as_known, inferred
from .task import Task


class Trial:
    """Changed rows, each beside the row that it came from. `sources` count in the whole query."""

    def __init__(self, task: Task, after: pd.DataFrame, index: pd.MultiIndex) -> None:
        self.index = index
        self.sources = index.get_level_values("position").to_numpy(int)
        self.chunk = task.bind(self.sources)
        self._fitted = task.fitted
        self._ruleset = task.request.rules
        self._invariants = task.request.invariants
        self._each = np.arange(len(index))
        self._plans: np.ndarray  # each row's own changes, and then its amounts
        self.withdrawn: dict[str, np.ndarray] = {}  # by action that is no more: who was to take it
        self._set_after(after)

    def _set_after(self, frame: pd.DataFrame) -> None:
        table = self.chunk.table
        self.after = Table(table.schema, frame)
        if self.after.storage != table.storage:
            # A fraction in a column of integers may give one in what is derived from it.
            features = [own.feature for own in self.chunk.rules.facts.features if own.is_recomputed]
            widened = {f.name: float for f in features if f.is_number and f.decimal_places is None}
            self.after = Table(table.schema, frame.astype(widened))
        # The matrix cannot hold all that a user may write, so functions get these very cells.
        self.chunk.rules.rows.untouched_from = self.after

    @classmethod
    def of_rows(cls, task: Task, estimator: Any, rows: Any) -> Trial:
        """Make a trial from finished rows. A row that is all missing is left out, as no answer."""
        schema = task.table.schema
        frame, _ = read_query(estimator, rows, schema.columns)
        index = _match(frame, len(task.table))
        is_answer = frame.notna().any(axis=1).to_numpy()
        trial = cls(task, conform(schema, frame[is_answer]), index[is_answer])
        trial._plans = trial._plans_behind(trial.own_cells, Stage.MEANWHILE)
        trial._warn_of_stale_derived()
        return trial

    @classmethod
    def of_actions(cls, task: Task, changes: Mapping[Any, Any]) -> Trial:
        """Make a trial from new values by column and amounts by action, and what follows."""
        schema = task.table.schema
        frame = task.table.frame.copy()
        action_names = task.request.rules.facts.action_names
        amounts = np.zeros((len(frame), len(action_names)))
        for name, value in changes.items():
            if name in action_names:
                amount = task.per_row.numbers(value, f"changes[{name!r}]", least=0)
                amounts[:, action_names.index(name)] = amount
                continue
            if name not in schema.columns:
                raise unknown("feature", name, [*action_names, *schema.columns], "changes")
            if schema.features[schema.locate(name, "changes")].is_number:
                value = task.per_row.evaluated(value)
            frame[name] = task.per_row.cells(value, f"changes[{name!r}]")
        positions = np.arange(len(frame))
        reaches = task.request.rules.facts.reaches()
        trial = cls(task, conform(schema, frame, reaches), answer_index(positions, 0 * positions))
        warn_of_unseen(trial.after)

        trial.follow(amounts if changes.keys() & set(action_names) else None)
        return trial

    def follow(self, amounts: np.ndarray | None) -> None:
        """Take `after` for the person's own changes, and add the actions and all that follows.

        Without `amounts`, the actions are those that would give these changes.
        """
        given = self.after.origin
        rules = self.chunk.rules
        own = np.where(rules.facts.each("is_recomputed"), rules.origin, given)
        if amounts is not None:
            self._plans = np.hstack([own, amounts])
        else:
            self._plans = self._plans_behind(own, Stage.STEP) if rules.actions.amounts else own
        outcomes = rules.rows.storable(self._story().final)
        rules.refuse_fractions(outcomes)
        outcomes = np.where(changed_cells(outcomes, own), outcomes, given)
        self._set_after(self.after.build(outcomes, self._each))

    @property
    def own_cells(self) -> np.ndarray:
        return without_consequences(self.after.origin, self.chunk.rules)

    @property
    def differs(self) -> np.ndarray:
        same = np.isclose(self.after.origin, self.chunk.table.origin, 0, 0, equal_nan=True)
        return np.any([~same.all(1), *self._passive_changes().values()], axis=0)

    def judge(self, other_model: Model | None = None) -> pd.DataFrame:
        """Make the table that `check` returns. A row is valid here even without the headroom."""
        chunk = self.chunk
        model = other_model or self._fitted.model
        goal = chunk.goal.for_model(model)
        aims = chunk.aims_of(self.after.frame, self._each)
        verdict = goal.judge(*ask(model, goal, self.after.frame), aims, 0.0)

        plans = self._plans
        cost, n_changes = chunk.rules.measure(plans, self._each)
        broken = breaches(self._ruleset, chunk.rules, self.after.origin, self._story())
        amounts = plans[:, self.after.origin.shape[1] :]
        faults = chunk.rules.actions.faults(amounts, self._each)
        faults += [(name, "it is no longer on offer", who) for name, who in self.withdrawn.items()]
        for name, fault, who in faults:
            broken[name] = who | broken.get(name, False)
            broken[f"{name}: {fault}"] = who
        broken |= self._passive_changes()
        broken["an infinite cost"] = np.isinf(cost)
        texts = np.array(list(broken), object)
        is_broken = np.column_stack(list(broken.values()))
        columns = {
            "valid": verdict.valid,
            "prediction": inferred(verdict.prediction),
            "probability": verdict.probability,
            "cost": cost,
            "n_changes": n_changes,
            "plausible": chunk.plausibility(self.after.origin, self._each),
            "feasible": ~is_broken.any(1),
            "broken": pd.Series([tuple(texts[line]) for line in is_broken], dtype=object).array,
        }
        if self._fitted.retrained is not None:
            columns["survival"] = chunk.survival(self.after.frame, self._each)
        names = np.array([rule._label for rule, _ in self._invariants], object)
        unusual = [tuple(names[line]) for line in chunk.unusual(self.after.origin, self._each)]
        columns["unusual"] = pd.Series(unusual, dtype=object).array
        return as_far_as_known(pd.DataFrame(columns, self.index), self._fitted.has_rows)

    def _story(self) -> Story:
        return self.chunk.rules.play(self._plans, self._each)

    def _plans_behind(self, cells: np.ndarray, stage: Stage) -> np.ndarray:
        rules = self.chunk.rules
        if not any(definition.stage <= stage for definition in rules.definitions):
            return cells
        return rules.amounts(plans_behind(cells, rules, self.chunk.cost.change_cost, stage))

    def _passive_changes(self) -> dict[str, np.ndarray]:
        """Which rows change a date or an identifier. The candidate matrix cannot show it."""
        changes = {}
        for feature in self.after.schema.features:
            if feature.kind == "passive":
                before, after = (
                    table.frame.iloc[:, feature.columns[0]].astype(object).to_numpy(na_value=None)
                    for table in (self.chunk.table, self.after)
                )
                changes[f"the values that {feature.name!r} can take"] = before != after
        return changes

    def _warn_of_stale_derived(self) -> None:
        rules = self.chunk.rules
        is_recomputed = rules.facts.each("is_recomputed")
        if not is_recomputed.any():
            return
        stale = ~rules.is_as_told(self.after.origin, self._story()) & is_recomputed
        if stale.any():
            names = [self.after.schema.features[j].name for j in np.flatnonzero(stale.any(0))]
            warn(
                f"In {stale.any(1).sum()} of {len(stale)} counterfactuals, the Derived columns "
                f"{listing(names)} do not follow from the others. The model is asked about them "
                "as they are, and they count as infeasible. Recompute those columns first, or "
                "give only the actions, as in explainer.check(X, {column: value})."
            )


def _match(frame: pd.DataFrame, n_rows: int) -> pd.MultiIndex:
    """Each finished row's position among the rows asked about, and its rank."""
    if list(frame.index.names) == ["position", "rank"]:
        positions = frame.index.get_level_values("position")
        if ((positions >= 0) & (positions < n_rows)).all():
            return frame.index
    elif len(frame) == n_rows:
        positions = np.arange(n_rows)
        return answer_index(positions, rank_within(positions))
    raise ValueError(
        f"The {len(frame)} counterfactuals do not match the {n_rows} rows of X. Give one for each "
        "row, or index them by position (counting from 0) and rank."
    )
