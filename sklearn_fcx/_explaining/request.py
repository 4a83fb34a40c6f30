"""What an explainer has learned, and what one call asks of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._core.cost import CellCost, default_cost
from .._core.density import Density
from .._core.scoring import Scorer
from .._messages import brief, check_number
from .._models.asking import Model
from .._models.goals import Goal, make_goal
from .._models.scoring import AskingScorer
from .._solvers.search.rounds import SearchSolver
from .._solvers.solver import Solver
from .._tables.schema import Schema
from .._tables.table import Table
from ..constraints._facts import RuleFacts
from ..constraints._rule import Rule
from ..constraints._ruleset import RuleSet
from .proposals import Proposer

USUAL_BUDGET = 1500  # model rows for each option


@dataclass(frozen=True, kw_only=True)
class FittedState:
    """All that `fit` learned and that explaining needs."""

    schema: Schema
    model: Model
    proposer: Proposer | None  # None only while `fit` is still at work
    density: Density
    reference_scores: np.ndarray  # the model's, for the first rows of `density`
    combinations: np.ndarray  # of levels, as they occur in training
    seed: int


@dataclass(frozen=True, kw_only=True)
class ExplainSettings:
    """The parameters that act at each call, as the user gave them or with that call's changes."""

    target: Any
    threshold: float | None
    headroom: float
    rules: list[Rule]
    feature_ranges: Any
    fill_missing: bool
    feature_weights: Any
    change_cost: float
    plausibility: float | None
    refine: bool
    max_evaluations: int | None  # None lets the budget grow with the options
    n_options: int
    n_jobs: int | None
    verbose: int


@dataclass(frozen=True, kw_only=True)
class Request:
    """The settings, checked against the table and the model. It holds one of each seam."""

    settings: ExplainSettings
    goal: Goal
    rules: RuleSet
    cell_costs: Callable[[Table], list[CellCost]]  # one for each feature, for some rows
    weights: np.ndarray
    scorer: Callable[[Table, np.ndarray], Scorer]  # for some rows and their aims
    solver: Solver

    @property
    def first_budget(self) -> int:
        return self.settings.max_evaluations or USUAL_BUDGET

    @property
    def further_budget(self) -> int:
        """What each further option adds. A number given by the user is a row's total."""
        return USUAL_BUDGET if self.settings.max_evaluations is None else 0


def make_rules(fitted: FittedState, settings: ExplainSettings) -> RuleSet:
    facts = RuleFacts(
        fitted.schema, fitted.combinations, settings.feature_ranges, settings.fill_missing
    )
    return RuleSet(settings.rules, facts)


def make_request(fitted: FittedState, settings: ExplainSettings, rules: RuleSet) -> Request:
    model = fitted.model
    goal = make_goal(model, settings.target, settings.threshold, settings.headroom)
    return Request(
        settings=settings,
        goal=goal,
        scorer=partial(AskingScorer, model, goal, asks_predict=model.profile.ask_predict),
        rules=rules,
        cell_costs=DefaultCosts(rules.facts.counts),
        weights=_read_weights(settings.feature_weights, fitted.schema),
        solver=SearchSolver() if settings.refine else Solver(),
    )


@dataclass(frozen=True)
class DefaultCosts:
    counts: np.ndarray

    def __call__(self, table: Table) -> list[CellCost]:
        return list(map(default_cost, table.schema.features, self.counts))


def _read_weights(given: Mapping[Any, Any] | None, schema: Schema) -> np.ndarray:
    weights = np.ones(len(schema.features))
    if given is None:
        return weights
    if not hasattr(given, "items"):
        raise TypeError(f"feature_weights is {brief(given)}. Give a dict, such as {{'age': 2.0}}.")
    for name, weight in given.items():
        j = schema.locate(name, "feature_weights")
        weights[j] = check_number(f"feature_weights[{name!r}]", weight, 0)
    return weights
