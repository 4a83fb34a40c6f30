"""A person reads their notice, does what it says, lets time pass, and is accepted.

The simulator here shares nothing with the package. It also tries every plan, to check what a notice
says when it has no option.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import PHRASES, notices
from tests.helpers import encoded, fit
from tests.reference import drawn

NEVER = -9  # a code of `since`
OLDEST = 33
PAYMENTS = [2, 4, 30]
QUARTERS = [1, 3, 4, 6]
RULES = {
    "pay": c.Action("pay", shifts={"debt": -1}, amounts=PAYMENTS, text="Owe only {debt}"),
    "wait": c.Action("wait", shifts={"age": 1 / 4}, amounts=QUARTERS, text="Wait {amount}"),
    "settle": c.Action("settle", sets={"debt": "floor(debt / 2)"}, cost=0.7, text="Settle half"),
    "refinance": c.Action("refinance", sets={"since": 0, "home": "own"}, cost=1, text="Refinance"),
    "earn": c.Mutable("income"),
    "interest": c.Meanwhile("debt", "debt + 2"),
    "birthday": c.Meanwhile("age", "age + 1"),
    "inquiry": c.Meanwhile("since", 1),
    "saving": c.Follows("debt", {"income": -1}),
    "moving up": c.Follows("age", "2 * min(income, 9)", tolerance=0.5),
    "oldest": c.Range("age", high=OLDEST),
}
ALWAYS = [
    c.Codes("since", [NEVER]),
    c.Derived("ratio", "round(debt / income, 2)"),
    c.MaxStep("income", down=0, up=2),
]


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.integers(0, 21, 400),
            "income": rng.integers(4, 13, 400),
            "age": rng.integers(28, 35, 400),
            "since": rng.choice([NEVER, np.nan, 0, 1, 2, 5], 400),
            "home": rng.choice(["own", "rent", None], 400),
        }
    )
    X["ratio"] = (X["debt"] / X["income"]).round(2)
    merits = [-X["debt"] / 6, -X["ratio"], X["age"] / 3, X["since"] == 0, X["home"] == "own"]
    merit = rng.uniform(0.2, 1, 5) @ np.array(merits, float) + rng.normal(0, 0.3, 400)
    return X, (merit > np.quantile(merit, 0.65)).astype(int)


@dataclass
class World:
    """What really happens, under the rules with these `names`."""

    names: set

    def after(self, row, steps, strength=1):
        """The row when the person comes back, after `steps` such as ("wait", 3).

        `strength` is that of the effect which is not sure.
        """
        new = dict(row)
        for verb, number in steps:
            if verb == "earn":
                new["income"] = number
            elif verb == "owe":
                new["debt"] = number
            elif verb == "pay":
                new["debt"] -= number
            elif verb == "wait":
                new["age"] += number // 4
            elif verb == "settle":
                new["debt"] //= 2
            elif verb == "refinance":
                new |= {"since": 0, "home": "own"}
        new["debt"] += 2 * ("interest" in self.names)
        new["age"] += "birthday" in self.names
        new["since"] = 1 if "inquiry" in self.names else new["since"]
        if "saving" in self.names:
            new["debt"] -= new["income"] - row["income"]
        if "moving up" in self.names:
            new["age"] += round(2 * strength * (min(new["income"], 9) - min(row["income"], 9)))
        return new | {"ratio": round(new["debt"] / new["income"], 2)}

    def plans(self, row, **instead):
        """Every plan on offer. `instead` gives other amounts for some steps."""
        more_income = range(row["income"] + 1, min(row["income"] + 2, 12) + 1)
        offers = {"settle": [1], "refinance": [1], "pay": PAYMENTS, "wait": QUARTERS}
        offers |= {"earn": more_income}
        choices = [
            [(verb, instead[verb])] if verb in instead else [None, *((verb, n) for n in numbers)]
            for verb, numbers in offers.items()
            if verb in self.names
        ]
        return [[step for step in plan if step] for plan in itertools.product(*choices)]

    def is_allowed(self, row, new):
        is_too_old = "oldest" in self.names and row["age"] != new["age"] > OLDEST
        return new["debt"] >= 0 and not is_too_old


def steps_in(text):
    """What a person reads from a text, in its order."""
    verbs = {"Owe only": "owe", "Wait": "wait", "Settle half": "settle", "Refinance": "refinance"}
    found = re.findall(
        r"(Owe only|Wait|Settle half|Refinance|Raise income from \d+ to) ?(-?\d*)", text
    )
    return [(verbs.get(words, "earn"), int(number or 1)) for words, number in found]


def chances(model, X, rows):
    frame = pd.DataFrame(rows, columns=X.columns).astype(X.dtypes)
    return model.predict_proba(frame)[:, 1] if rows else np.zeros(0)


def check_obstacle(text, row, world, chance_of):
    outcomes = [world.after(row, plan) for plan in world.plans(row)]
    allowed = [new for new in outcomes if world.is_allowed(row, new)]
    margins = PHRASES["obstacle_floor"], PHRASES["obstacle_tolerance"]
    assert (chance_of(allowed) > 0.5).any() == text.startswith(margins)
    if fixed := re.search(r"would change the following: (.*)\.", text):
        for name in fixed[1].split("; "):
            assert len({str(new.get(name)) for new in allowed}) <= 1
    told = steps_in(text)
    if "This would be enough" in text:
        assert chance_of([world.after(row, told)]) > 0.5
    elif "Together with other steps" in text and told[0][0] != "owe":
        plans = world.plans(row, **dict(told))
        assert (chance_of([world.after(row, plan) for plan in plans]) > 0.5).any()
    elif "condition: age (too high)" in text:
        assert not world.is_allowed(row, world.after(row, []))
    if "We have no option" in text and "birthday" in world.names:
        assert "meanwhile age goes from" in text


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(25)
@given(
    names=st.sets(st.sampled_from(list(RULES)), min_size=3).filter(
        lambda names: names & {"pay", "wait", "settle", "refinance"}
    ),
    order=st.permutations(list(RULES)),
    is_read=st.booleans(),
    headroom=st.sampled_from([0, 0, 0.3]),
    seed=st.integers(0, 99),
)
def test_a_person_who_follows_the_notice_is_accepted(names, order, is_read, headroom, seed):
    X, y = table(seed)
    model = encoded(HistGradientBoostingClassifier(max_iter=25, min_samples_leaf=8)).fit(X, y)
    rules = [RULES[name] for name in order if name in names] + ALWAYS
    solver = "auto" if is_read else "search"
    explainer = fit(
        X, model, invariants=None, constraints=rules, headroom=headroom, solver=solver, max_epochs=0
    )
    rows = X[model.predict(X) == 0].head(8)
    written = notices(explainer, explainer.explain(rows, n_counterfactuals=2))
    world = World(names)

    def chance_of(some):
        return chances(model, X, some)

    for row, notice in zip(rows.to_dict("records"), written.to_dict("records"), strict=True):
        for option in notice["options"]:
            new = world.after(row, steps_in(option))
            others = [world.after(row, steps_in(option), strength) for strength in (0.5, 1.5)]
            assert min(chance_of([new, *others])) >= 0.5 + headroom - 1e-9
            assert world.is_allowed(row, new)
        if not notice["options"]:
            check_obstacle(notice["obstacle"], row, world, chance_of)
