"""The two records that go into solving: what `fit` learned, and what one call asks."""

from __future__ import annotations

import copy
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.cost import CellCost
from .._core.density import Density
from .._core.shares import Shares
from .._expressions.per_row import PerRowReader
from .._messages import unknown, warn
from .._models.ask.asking import Model
from .._models.goals import Goal, make_goal
from .._models.read.read import ReadModel
from .._models.retrained.models import Retrained
from .._models.retrained.retraining import require_enough
from .._problem.equations import Equation
from .._problem.facts import RuleFacts
from .._problem.invariant import Invariant
from .._problem.rule import Rule
from .._problem.ruleset import RuleSet
from .._tables.schema import Schema
from .._tables.table import Table
from ..constraints import Follows
from ..costs import _Cost
from .graph import rules_of_graph
from .pricing import read_weights, resolve_costs

USUAL_BUDGET = 1500  # model rows for each option
MOST_PLANS = 20_000
_ROWS_PER_PLAN = (
    4  # a model may be asked for its scores and its decision, in a wave and in the proof
)
NO_GENERATOR = "max_epochs=0 trains no generator. Fit with max_epochs='auto'"
NO_DRAWS = f"refine=False needs the generator's draws, and {NO_GENERATOR}, or set refine=True."
_SOLVERS = ("auto", "search", "direct", "exact")


@dataclass(frozen=True, kw_only=True)
class FittedState:
    """All that `fit` learned and that explaining needs."""

    schema: Schema
    model: Model
    read: ReadModel | str  # or the reason why the model cannot be read
    proposer: Any  # the generator's `Proposer`, a stand-in while `fit` is at work, or None
    density: Density
    reference_scores: np.ndarray  # the model's, for the first rows of `density`
    combinations: np.ndarray  # of levels, as they occur in training
    shares: tuple[Shares, ...]  # by feature
    # By feature, the values that several training rows share. None if no others are left.
    common: tuple[np.ndarray, ...] | None
    equations: dict[tuple[Any, ...], Equation]  # of `Follows` rules, by their `_key`
    edges: np.ndarray  # by cause and effect: those that the user has given as `causal_graph`
    seed: int
    fingerprint: str | None  # of the model
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)  # of this one fit
    retrained: Retrained | None = None
    invariants: list[Rule] | None = None  # None if `fit` was not asked to learn them
    is_trained_briefly: bool = False  # as the solver was to do most of the work
    limits_whole_change: bool = False  # of an effect, as a file of format 4 or earlier expects

    @property
    def has_rows(self) -> bool:
        """False after a `save` with `rows=False`."""
        return len(self.density.values) > 0

    def require_rows(self, what: str, remedy: str = "") -> None:
        if not self.has_rows:
            raise ValueError(
                f"{what} needs training rows, and this explainer was saved with rows=False. "
                f"Use one that was saved with its rows{remedy}."
            )

    @cached_property
    def invariant_set(self) -> RuleSet:
        return RuleSet(self.invariants or [], RuleFacts.of(self.schema, self.combinations))


@dataclass(frozen=True, kw_only=True)
class CallOptions:
    """The settings of a call that need no checking against the table or the model."""

    robustness: float | None
    change_cost: float
    plausibility: float | None
    refine: bool
    max_evaluations: int | None  # None lets the budget grow with the options
    costs: dict[Any, _Cost]
    n_options: int = 1
    annotate: bool = False
    min_survival: float | None = None
    reports_survival: bool = True  # it takes a call to each retrained model
    finds_closest: bool = True  # and why there is no answer; both take a further search
    n_jobs: int | None
    verbose: int


@dataclass(frozen=True, kw_only=True)
class ExplainSettings(CallOptions):
    """The parameters that are read at each call, with that call's own arguments applied."""

    target: Any
    threshold: Any
    headroom: float
    rules: list[Rule]
    feature_ranges: Any
    fill_missing: bool
    feature_weights: Any
    invariants: list[Rule] | None  # None stands for those that were learned
    solver: str
    tolerance: float = 1.0  # no effect's counts for more; `why_not` lowers it
    # What this call added to the fitted parameters. `rules` and `costs` have it too.
    rules_of_call: list[Rule] = field(default_factory=list)
    costs_of_call: dict[Any, _Cost] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Request(CallOptions):
    """The settings, checked against the table and the model."""

    goal: Goal
    rules: RuleSet
    invariants: list[Invariant]
    cell_costs: Callable[[Table], list[CellCost]]  # one for each feature, for some rows
    weights: np.ndarray
    solver: str  # never "auto"
    first_budget: int  # a row's model rows for its first option
    effort: int  # the same for a model that is read, in candidates for the general search


def make_rules(
    fitted: FittedState, settings: ExplainSettings, training: np.ndarray | None = None
) -> RuleSet:
    """The rules, and those of any graph, with their equations.

    One that is not yet known is learned from `training`.
    """
    facts = RuleFacts.of(
        fitted.schema,
        fitted.combinations,
        settings.feature_ranges,
        settings.fill_missing,
        fitted.limits_whole_change,
    )

    def with_equation(rule: Rule) -> Rule:
        if not isinstance(rule, Follows) or isinstance(rule.causes, dict):
            return rule
        equation = fitted.equations.get(rule._key)
        if equation is None and rule._is_learned:
            # One that `fit` did not see learns from the rows that were kept.
            fitted.require_rows(rule._label, ", or give the slopes in a dict")
            equation = rule._learn(facts, fitted.density.values if training is None else training)
        return rule._with(_equation=equation)

    rules = list(map(with_equation, settings.rules))
    ruleset = RuleSet(rules, facts)
    if not fitted.edges.any():
        return ruleset
    of_graph, unused = rules_of_graph(fitted.edges, ruleset.facts)
    ruleset = RuleSet([*rules, *map(with_equation, of_graph)], facts)
    ruleset.unused_edges = list(unused)
    return ruleset


def make_request(
    fitted: FittedState, settings: ExplainSettings, rules: RuleSet, per_row: PerRowReader
) -> Request:
    goal = make_goal(fitted.model, settings.target, settings.threshold, settings.headroom, per_row)
    solver = solver_name(fitted, settings.solver)
    if solver == "exact" and not rules.actions:
        _require_exact_rules(rules)
    require_enough(len(fitted.retrained.estimators) if fitted.retrained else 0, settings.robustness)
    if settings.min_survival is not None and fitted.retrained is None:
        raise ValueError(
            "min_survival needs retrained models. Fit with robustness=0.9, or with retrained=40."
        )
    if fitted.is_trained_briefly and not settings.refine:
        warn(
            "The generator was trained only briefly, as the solver was to refine its draws. With "
            "refine=False, a new fit would give better answers."
        )
    return Request(
        **{name: getattr(settings, name) for name in CallOptions.__dataclass_fields__},
        goal=goal,
        rules=rules.resolved(per_row, goal.moving_cutoff).with_tolerance_up_to(settings.tolerance),
        invariants=invariants_of(fitted, settings).with_features,
        cell_costs=resolve_costs(settings.costs, rules.facts, fitted.shares, per_row),
        weights=read_weights(settings.feature_weights, fitted.schema),
        solver=solver,
        first_budget=settings.max_evaluations or _usual_budget(rules),
        effort=max(settings.max_evaluations or _usual_effort(rules), USUAL_BUDGET),
    )


def invariants_of(fitted: FittedState, settings: ExplainSettings) -> RuleSet:
    if settings.invariants is not None:
        return RuleSet(settings.invariants, RuleFacts.of(fitted.schema, fitted.combinations))
    if fitted.invariants is None:
        warn("invariants changed after fit, and that needs a refit to take effect. Call fit again.")
    return fitted.invariant_set


def for_training(fitted: FittedState, request: Request) -> Request:
    """The request that solves the generator's examples. It always has the default solver."""
    return replace(
        request,
        solver=solver_name(fitted, "auto"),
        refine=True,
        first_budget=_usual_budget(request.rules),
        effort=_usual_effort(request.rules),
        reports_survival=False,
        verbose=0,
    )


def solver_name(fitted: FittedState, given: Any) -> str:
    """Check the parameter `solver`, and turn "auto" into the solver that suits the model."""
    if not isinstance(given, str) or given not in _SOLVERS:
        raise unknown("solver", given, _SOLVERS, "solver")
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
    for definition in rules.definitions:
        if definition.formula.reads is None:
            raise ValueError(
                f"solver='exact' cannot state {definition.rule!r} for a proof. Write it as text, "
                "or use solver='direct'."
            )


def n_plans(rules: RuleSet) -> int:
    """How many plans a row can have, if there are only actions; otherwise 0."""
    has_only_actions = rules.actions and not rules.facts.each("is_open").any()
    return math.prod(len(action._choices) for action in rules.actions) if has_only_actions else 0


def _usual_budget(rules: RuleSet) -> int:
    """With only actions, it is enough to try all their plans, if those are few."""
    if n_plans(rules):
        return USUAL_BUDGET + _ROWS_PER_PLAN * min(n_plans(rules), MOST_PLANS)
    return _usual_effort(rules)


def _usual_effort(rules: RuleSet) -> int:
    """Enough, on a wide table, to try each number both ways and each level, and to go on."""
    facts = rules.facts
    features = [own.feature for own in facts.features if own.can_be_moved]
    n_single_changes = sum(len(feature.levels) + 2 * feature.is_number for feature in features)
    return max(USUAL_BUDGET, 3 * n_single_changes // 2)


def effects_of(rules: RuleSet) -> dict[Any, dict[Any, Any]]:
    """The slopes of the `Follows` rules, by effect and cause."""
    effects: dict[Any, dict[Any, Any]] = {}
    for rule in rules.rules:
        if isinstance(rule, Follows):
            effects.setdefault(rule.effect, {}).update(copy.deepcopy(rule._slopes))
    return effects
