"""Check the estimator's parameters, and turn them into the records that the inside works with."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import NotFittedError

from ._core.loss_settings import Weights
from ._explaining.pricing import as_cost_dict
from ._explaining.request import NO_DRAWS, ExplainSettings
from ._expressions.per_row import refuse_column
from ._messages import brief, check_flag, check_number, warn
from ._problem.draft import split_draft
from ._problem.invariant import as_invariant_list
from ._problem.ruleset import as_rule_list
from ._training.settings import DEFAULTS, TrainingSettings

# These shape what `fit` learns. Every other parameter but `blackbox` acts at the next call.
_DEFINING = ("categorical_features", "ordinal_features")
_TRAINING = (
    "causal_graph",
    "n_proposals",
    "n_examples",
    "retrained",
    "architecture",
    "latent_dim",
    "mc_samples",
    "margin",
    "n_neighbors",
    "validity_weight",
    "feasibility_weight",
    "sparsity_weight",
    "causal_weight",
    "lof_weight",
    "max_epochs",
    "batch_size",
    "learning_rate",
    "device",
    "random_state",
)
_FEWEST_EVALUATIONS = 10


def explain_settings(estimator: Any) -> ExplainSettings:
    budget = estimator.max_evaluations
    if not _is_auto(budget):
        budget = check_number("max_evaluations", budget, _FEWEST_EVALUATIONS, whole=True)
    rules = as_rule_list(split_draft(estimator.constraints)[0])
    costs = as_cost_dict(estimator.costs)
    for item in (*rules, *costs.values()):
        item._refuse_columns()
    for end in estimator.target if isinstance(estimator.target, tuple | list) else ():
        refuse_column(end, "target")
    refuse_column(estimator.threshold, "threshold")
    return ExplainSettings(
        target=estimator.target,
        threshold=estimator.threshold,
        headroom=check_number("headroom", estimator.headroom, 0),
        robustness=_check_robustness(estimator.robustness),
        rules=rules,
        costs=costs,
        feature_ranges=estimator.feature_ranges,
        fill_missing=check_flag("fill_missing", estimator.fill_missing),
        feature_weights=estimator.feature_weights,
        invariants=_check_invariants(estimator.invariants),
        change_cost=check_number("change_cost", estimator.change_cost, 0),
        plausibility=_check_plausibility(estimator.plausibility),
        solver=estimator.solver,
        refine=check_flag("refine", estimator.refine),
        max_evaluations=None if _is_auto(budget) else budget,
        n_jobs=estimator.n_jobs,
        verbose=estimator.verbose,
    )


def _check_invariants(given: Any) -> list[Any] | None:
    return None if _is_auto(given) else as_invariant_list([] if given is None else given)


def training_settings(estimator: Any) -> TrainingSettings:
    architecture = estimator.architecture
    if not isinstance(architecture, str) or architecture not in DEFAULTS:
        raise ValueError(f"architecture is {brief(architecture)}. Give 'residual' or 'published'.")

    def given(name: str) -> Any:
        value = getattr(estimator, name)
        return DEFAULTS[architecture].get(name, value) if _is_auto(value) else value

    def amount(name: str) -> float:
        return check_number(name, given(name), 0)

    def count(name: str) -> int:
        return check_number(name, given(name), 1, whole=True)

    weights = Weights(
        validity=amount("validity_weight"),
        feasibility=amount("feasibility_weight"),
        sparsity=amount("sparsity_weight"),
        causal=amount("causal_weight"),
        lof=amount("lof_weight"),
        margin=amount("margin"),
        n_neighbors=count("n_neighbors"),
    )

    def count_or_auto(name: str) -> int | None:
        value = getattr(estimator, name)
        return None if _is_auto(value) else check_number(name, value, 0, whole=True)

    if count_or_auto("max_epochs") == 0 and not estimator.refine:
        raise ValueError(NO_DRAWS)
    return TrainingSettings(
        categorical_features=estimator.categorical_features,
        ordinal_features=estimator.ordinal_features,
        draft=split_draft(estimator.constraints)[1],
        causal_graph=estimator.causal_graph,
        architecture=architecture,
        weights=weights,
        n_proposals=count("n_proposals"),
        n_examples=count_or_auto("n_examples"),
        retrained=_check_retrained(estimator.retrained),
        latent_dim=count("latent_dim"),
        mc_samples=count("mc_samples"),
        batch_size=count("batch_size"),
        learning_rate=check_number("learning_rate", given("learning_rate"), 0, above=True),
        max_epochs=count_or_auto("max_epochs"),
        device=estimator.device,
        verbose=estimator.verbose,
        rng=seeded(estimator.random_state),
    )


def seeded(random_state: Any) -> np.random.Generator:
    """With None the seed is fresh, so that NumPy's global state is neither read nor advanced."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, 0, whole=True)
    return np.random.default_rng(random_state)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _check_plausibility(value: Any) -> float | None:
    if value is not None and check_number("plausibility", value, 0, above=True) > 1:
        raise ValueError(f"plausibility is {value}. Give a quantile, such as 0.95, or None.")
    return value


def _check_robustness(value: Any) -> float | None:
    is_share = isinstance(value, Real) and 0 < float(value) < 1
    if value is not None and not is_share:
        raise ValueError(
            f"robustness is {brief(value)}. Give a share above 0 and below 1, such as 0.9, or None."
        )
    return value


def _check_retrained(value: Any) -> int | list[Any] | None:
    if _is_auto(value):
        return None
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(
            f"retrained is {brief(value)}. Give 'auto', a number of refits, or a list of fitted "
            "models."
        )
    return int(value)


@dataclass(frozen=True)
class FittedWith:
    """The parameters as they stood at `fit`."""

    params: dict[str, Any]
    model: Any  # the one explained, which `fit` may have been given in place of `blackbox`
    draft: Any  # as it stood in `constraints`

    @classmethod
    def of(cls, estimator: Any, model: Any) -> FittedWith:
        names = ("blackbox", *_DEFINING, *_TRAINING)
        return cls(
            {name: getattr(estimator, name) for name in names},
            model,
            split_draft(estimator.constraints)[1],
        )

    def check(self, estimator: Any) -> None:
        """Raise if answers would be wrong for the present parameters, and warn if only stale."""
        defining = self._changed(estimator, _DEFINING)
        known_models = (self.params["blackbox"], self.model, None)
        if not any(_is_same_model(estimator.blackbox, model) for model in known_models):
            defining.insert(0, "blackbox")
        draft = split_draft(estimator.constraints)[1]
        if draft is not None and not _is_same(draft, self.draft):
            defining.append("The draft")
        if defining:
            raise NotFittedError(
                f"{', '.join(defining)} changed after fit, and that needs a refit. Call fit again."
            )
        if training := self._changed(estimator, _TRAINING):
            warn(
                f"{', '.join(training)} changed after fit, and that needs a refit to take effect. "
                "Call fit again."
            )

    def _changed(self, estimator: Any, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if not _is_same(getattr(estimator, name), self.params[name])]


def _is_same(a: Any, b: Any) -> bool:
    # Comparing hashes serves nested lists, arrays and frames alike.
    return a is b or joblib.hash(a) == joblib.hash(b)


def _is_same_model(a: Any, b: Any) -> bool:
    # Each mention of a bound method makes a new object.
    return a is b or (hasattr(a, "__self__") and a == b)
