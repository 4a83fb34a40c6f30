"""What the rules mean, written with none of the package's code."""

import numpy as np
from hypothesis import HealthCheck, Phase, settings

from sklearn_fcx import constraints as c

TIERS = {"low": 0, "mid": 1, "top": 2}


def drawn(n_examples):
    """Seeded, so that a run is the same everywhere."""
    return settings(
        max_examples=n_examples,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would fit hundreds of explainers
        suppress_health_check=list(HealthCheck),
    )


def read(X, name):
    column = X[name].astype(object).map(TIERS) if name == "tier" else X[name]
    return column.to_numpy(float, na_value=np.nan)


def total(_, after):
    return np.nan_to_num(read(after, "n0")) + np.nan_to_num(read(after, "n1")) / 3


def cells(X):
    return X.astype(object).to_numpy(na_value=None)


def moved(before, after, *names):
    return (cells(before[list(names)]) != cells(after[list(names)])).any(1)


def per_row(value, rows):
    return np.asarray(value(rows)) if callable(value) else value


def obeys(rule, X, before, after, own=None):
    """`own` is `after` without what only follows."""
    own = after if own is None else own

    if isinstance(rule, c.NonDecreasing | c.NonIncreasing | c.MaxStep | c.Step):
        after = own

    def rise(name):
        return np.round(read(after, name) - read(before, name), 12)

    if isinstance(rule, c.When):
        return ~per_row(rule.condition, before) | obeys(rule.rules[0], X, before, after, own)
    if isinstance(rule, c.MaxTotal):
        spent = sum(weight * rise(name) for name, weight in rule.weights.items())
        is_untouched = ~moved(before, after, *rule.weights)
        return (spent <= per_row(rule.limit, before) + 1e-9) | is_untouched
    if isinstance(rule, c.Immutable):
        return ~moved(before, after, *rule.features)
    if isinstance(rule, c.Mutable):
        return ~moved(before, own, *(set(before) - {"total", *rule.features}))
    if isinstance(rule, c.NonDecreasing | c.NonIncreasing):
        return ~(rise(rule.features[0]) * (1 if isinstance(rule, c.NonDecreasing) else -1) < 0)
    if isinstance(rule, c.MaxStep):
        too_high = rise(rule.feature) > per_row(rule.up, before)
        return ~too_high & ~(rise(rule.feature) < -per_row(rule.down, before))
    if isinstance(rule, c.IncreaseImplies):
        return ~(rise(rule.cause) > 0) | (rise(rule.effect) >= (rule.by or 1e-9))
    if isinstance(rule, c.LessEqual):
        return ~moved(before, after, rule.a, rule.b) | ~(read(after, rule.a) > read(after, rule.b))
    if isinstance(rule, c.SeenTogether):
        seen, now = (cells(frame[list(rule.features)]).tolist() for frame in (X, after))
        return ~moved(before, after, *rule.features) | np.array([row in seen for row in now], bool)
    if isinstance(rule, c.MaxChanges):
        return (
            sum(moved(before, own, name).astype(int) for name in before if name != "total")
            <= rule.n
        )
    if isinstance(rule, c.Derived):
        return read(after, "total") == total(before, after)
    if isinstance(rule, c.Custom):
        return rule.function(before, after)
    if isinstance(rule, c.Allowed):
        return ~moved(before, after, "kind") | after["kind"].isin(rule.values).to_numpy(bool)
    new = read(after, rule.feature)
    fine = (
        new % rule.size == 0 if isinstance(rule, c.Step) else (new >= rule.low) & (new <= rule.high)
    )
    return ~moved(before, after, rule.feature) | fine
