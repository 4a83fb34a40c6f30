"""What an explainer has learned, and what one call asks of it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core.cost import CellCost
from .._core.density import Density
from .._core.scoring import Scorer
from .._core.shares import Shares
from .._messages import unknown
from .._models.asking import Model
from .._models.goals import Goal, make_goal
from .._models.read_scoring import ReadingScorer
from .._models.readers.read import ReadModel
from .._models.retrained import Retrained
from .._models.retraining import require_enough
from .._models.scoring import AskingScorer
from .._solvers.direct.solver import DirectSolver
from .._solvers.exact.solver import ExactSolver
from .._solvers.search.rounds import SearchSolver
from .._solvers.sifting import SiftingSolver
from .._solvers.solver import Solver
from .._tables.per_row import PerRowReader
from .._tables.schema import Schema
from .._tables.table import Table
from ..constraints import Derived, Follows
from ..constraints._facts import RuleFacts
from ..constraints._rule import Rule
from ..constraints._ruleset import RuleSet
from ..costs import _Cost
from ..nn._proposer import Proposer, Proposes
from .pricing import read_weights, resolve_costs

MakeScorer = Callable[[Table, np.ndarray], Scorer]  # for some rows and their aims

USUAL_BUDGET = 1500  # model rows for each option
SOLVERS: dict[str, type[Solver]] = {
    "search": SearchSolver,
    "direct": DirectSolver,
    "exact": ExactSolver,
}


@dataclass(frozen=True, kw_only=True)
class FittedState:
    """All that `fit` learned and that explaining needs."""

    schema: Schema
    model: Model
    read: ReadModel | str  # or the reason why the model cannot be read
    proposer: Proposes | None  # while `fit` is at work, a stand-in or None
    density: Density
    reference_scores: np.ndarray  # the model's, for the first rows of `density`
    combinations: np.ndarray  # of levels, as they occur in training
    shares: tuple[Shares, ...]  # by feature
    slopes: dict[tuple[Any, ...], dict[Any, Any]]  # learned for Follows, by (effect, *causes)
    seed: int
    retrained: Retrained | None = None

    @property
    def n_proposals(self) -> int:
        """0 until there is a generator."""
        return len(self.proposer.noise) if isinstance(self.proposer, Proposer) else 0


@dataclass(frozen=True, kw_only=True)
class ExplainSettings:
    """The parameters that act at each call, as the user gave them or with that call's changes."""

    target: Any
    threshold: float | None
    headroom: float
    robustness: float | None
    rules: list[Rule]
    feature_ranges: Any
    fill_missing: bool
    costs: dict[Any, _Cost]
    feature_weights: Any
    change_cost: float
    plausibility: float | None
    solver: str
    refine: bool
    max_evaluations: int | None  # None lets the budget grow with the options
    n_options: int = 1
    annotate: bool = False
    reports_survival: bool = True  # it takes a call to each retrained model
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
    scorer: MakeScorer  # it asks the model
    reading_scorer: Callable[..., Scorer] | None
    solver: Solver
    first_budget: int
    further_budget: int  # what each further option adds


def make_rules(fitted: FittedState, settings: ExplainSettings) -> RuleSet:
    """The rules, with any slopes that were left to be learned filled in."""
    facts = RuleFacts(
        fitted.schema, fitted.combinations, settings.feature_ranges, settings.fill_missing
    )
    rules = list(settings.rules)
    for place, rule in enumerate(rules):
        if isinstance(rule, Follows) and rule._is_learned:
            # One that `fit` did not see learns from the rows that were kept.
            slopes = fitted.slopes.get((rule.effect, *rule.causes))
            rules[place] = rule._with(causes=slopes or rule._learn(facts, fitted.density.values))
    return RuleSet(rules, facts)


def make_request(
    fitted: FittedState, settings: ExplainSettings, rules: RuleSet, per_row: PerRowReader
) -> Request:
    model = fitted.model
    goal = make_goal(model, settings.target, settings.threshold, settings.headroom, per_row)
    solver = solver_name(fitted, settings.solver)
    if solver == "exact":
        _require_exact_rules(rules)
    if solver == "exact" and settings.robustness is not None:
        raise ValueError("solver='exact' does not support robustness. Use solver='direct'.")
    require_enough(len(fitted.retrained.estimators) if fitted.retrained else 0, settings.robustness)
    asking, reading = _scorers(fitted, goal, solver)
    usual_budget = _usual_budget(rules)
    return Request(
        settings=settings,
        goal=goal,
        rules=rules.resolved(per_row),
        cell_costs=resolve_costs(settings.costs, rules.facts, fitted.shares, per_row),
        weights=read_weights(settings.feature_weights, fitted.schema),
        scorer=asking,
        reading_scorer=reading,
        solver=SOLVERS[solver]() if settings.refine else SiftingSolver(fitted.n_proposals),
        # A number given by the user is a row's total.
        first_budget=settings.max_evaluations or usual_budget,
        further_budget=0 if settings.max_evaluations else usual_budget,
    )


def _scorers(fitted: FittedState, goal: Goal, solver: str) -> tuple[MakeScorer, Any]:
    model = fitted.model
    asking = partial(AskingScorer, model, goal, asks_predict=model.profile.ask_predict)
    if solver == "search" or not isinstance(fitted.read, ReadModel):
        return asking, None
    return asking, partial(ReadingScorer, fitted.read, goal)


def for_training(fitted: FittedState, request: Request) -> Request:
    """The request with the best solver that is quick, whatever the user will explain with."""
    solver = solver_name(fitted, "auto")
    return replace(
        with_goal(fitted, request, request.goal),
        settings=replace(request.settings, verbose=0, reports_survival=False),
        solver=SOLVERS[solver](),
        first_budget=_usual_budget(request.rules),
    )


def with_goal(fitted: FittedState, request: Request, goal: Goal) -> Request:
    asking, reading = _scorers(fitted, goal, solver_name(fitted, "auto"))
    return replace(request, goal=goal, scorer=asking, reading_scorer=reading)


def solver_name(fitted: FittedState, given: Any) -> str:
    """The solver that a value of the parameter stands for."""
    if not isinstance(given, str) or given not in ("auto", *SOLVERS):
        raise unknown("solver", given, ("auto", *SOLVERS), "solver")
    is_read = isinstance(fitted.read, ReadModel)
    if given == "auto":
        return "direct" if is_read else "search"
    if given != "search" and not is_read:
        raise ValueError(
            f"solver={given!r} needs to read the model, and cannot: {fitted.read}. "
            "Use solver='search', which only asks it."
        )
    return given


def _require_exact_rules(rules: RuleSet) -> None:
    for rule in rules.rules:
        if isinstance(rule, Derived | Follows):
            raise ValueError(
                f"solver='exact' cannot state {rule!r} in its program. Use solver='direct'."
            )


def _usual_budget(rules: RuleSet) -> int:
    """Enough, on a wide table, to try each number both ways and each level, and to go on."""
    facts = rules.facts
    frozen = set(facts.without_action())
    features = [feature for j, feature in enumerate(facts.schema.features) if j not in frozen]
    n_single_changes = sum(len(feature.levels) + 2 * feature.is_number for feature in features)
    return max(USUAL_BUDGET, 3 * n_single_changes // 2)


def effects_of(fitted: FittedState, rules: list[Rule]) -> dict[Any, dict[Any, Any]]:
    """The slopes of the `Follows` rules that `fit` saw, by effect and cause."""
    effects: dict[Any, dict[Any, Any]] = {}
    for rule in rules:
        if isinstance(rule, Follows):
            learned = fitted.slopes.get((rule.effect, *rule.causes), {})
            slopes = learned if rule._is_learned else rule.causes
            effects.setdefault(rule.effect, {}).update(copy.deepcopy(slopes))
    return effects
