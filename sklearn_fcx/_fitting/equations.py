"""Learn the equations of `Follows` rules, and measure the mean slopes of those that are curved."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.features import without_codes
from .._explaining.request import ExplainSettings, FittedState, make_rules
from .._problem.equations import Equation
from .._problem.formulas import Moment
from .._tables.table import Table
from ..constraints import Follows


def learn_equations(
    state: FittedState, settings: ExplainSettings, table: Table, sample: Table
) -> dict[tuple[Any, ...], Equation]:
    """`table` holds all the training rows, and `sample` enough of them to measure a slope."""
    ruleset = make_rules(state, settings, without_codes(table.schema.features, table.origin))
    rows = Moment(sample, np.arange(len(sample)), {}, sample.build, {})
    equations = {}
    for rule in (rule for rule in ruleset.rules if isinstance(rule, Follows)):
        equation = rule._equation or Equation(slopes={})
        if rule._text is not None:
            equation = replace(equation, slopes=rule._mean_slopes(ruleset.facts, rows))
        if not isinstance(rule.causes, dict):
            equations[rule._key] = equation
    return equations
