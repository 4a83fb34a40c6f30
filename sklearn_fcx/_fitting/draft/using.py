"""Use a draft in `fit`, beside the rules and the features that the user gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._explaining.request import ExplainSettings
from ..._models.ask.profiling import profile_model
from ..._problem.draft import Draft
from ..._problem.facts import RuleFacts
from ..._problem.rule import Rule
from ..._problem.ruleset import RuleSet
from ..._tables.forms import Form
from ..._tables.schema import Schema, learn_schema
from ..._tables.selecting import column_names
from ..._tables.table import Table
from ..._training.settings import TrainingSettings
from ...constraints import Codes, Follows, Immutable, Passes
from .draft import draft_rules


def make_draft(
    frame: pd.DataFrame, form: Form, labels: Any, blackbox: Any, settings: ExplainSettings
) -> Draft:
    """The draft for these rows. With no labels, it goes by the model's predictions."""
    target = settings.target
    if target is None:
        raise ValueError(
            "constraints='draft' needs a target, to tell which way helps. Give the class that "
            "accepts, or (low, high) for a regressor."
        )
    if labels is None:
        table = Table(learn_schema(frame, groups=[]), frame)
        model = profile_model(blackbox, form, table, None, target, np.random.default_rng(0))
        scores, classes = model.scores(frame), np.array(model.profile.classes, object)
        labels = classes[scores.argmax(1)] if len(classes) else scores[:, 0]
    return draft_rules(frame, labels, target)


def with_features_of(draft: Draft, training: TrainingSettings, columns: Any) -> TrainingSettings:
    """Add the draft's ordinal and categorical features. The user's own order comes first."""
    ordinal = {} if training.ordinal_features is None else training.ordinal_features
    if not isinstance(ordinal, Mapping):  # the schema says what is wrong with it
        return training
    given = training.categorical_features
    categorical = [] if given is None else column_names(given, columns, "categorical_features")
    return replace(
        training,
        ordinal_features={**draft.ordinal_features, **ordinal},
        categorical_features=list(dict.fromkeys([*categorical, *draft.categorical_features])),
    )


def for_schema(draft: Draft, schema: Schema) -> Draft:
    """Freeze each column that its drafted rules do not suit, such as one of codes."""
    facts, unsuited = RuleFacts.of(schema), []
    for rule in (rule for rule in draft.constraints if not isinstance(rule, Immutable)):
        facts.column(_column_of(rule), rule)  # a draft of another table is the user's mistake
        try:
            rule._declare(facts)
        except ValueError:
            unsuited.append(_column_of(rule))
    kept = [
        r for r in draft.constraints if isinstance(r, Immutable) or _column_of(r) not in unsuited
    ]
    frozen = [Immutable(*dict.fromkeys(unsuited))] if unsuited else []
    return replace(draft, constraints=[*kept, *frozen])


def beside(own: list[Rule], draft: Draft, schema: Schema) -> list[Rule]:
    """The user's rules, and the draft's for each column that those do not name."""
    declared = [part for rule in own for part in rule._parts()]
    declared = [part for part in declared if not isinstance(part._bare, Passes)]
    features = RuleSet(declared, RuleFacts.of(schema)).with_features
    named = {
        schema.columns[c] for _, some in features for j in some for c in schema.features[j].columns
    }
    rules = list(own)
    for rule in draft.constraints:
        if isinstance(rule, Immutable):
            rest = [name for name in rule.features if name not in named]
            rules += [Immutable(*rest)] if rest else []
        elif isinstance(rule, Codes):  # a code is no quantity, whatever else a rule says
            is_given = any(isinstance(o, Codes) and o.feature == rule.feature for o in own)
            rules += [] if is_given else [rule]
        elif _column_of(rule) not in named:
            rules.append(rule)
    return rules


def _column_of(rule: Any) -> Any:
    """The one column that a rule of a draft is for."""
    if isinstance(rule, Follows):
        return rule.effect
    return rule.feature if hasattr(rule, "feature") else rule.features[0]
