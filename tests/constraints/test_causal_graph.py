"""The edges of a `causal_graph` become learned `Follows` rules."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from tests.helpers import answer, at_least, fit

RNG = np.random.default_rng(0)
X = pd.DataFrame({"hours": RNG.integers(0, 41, 300), "job": RNG.choice(["cook", "clerk"], 300)})
X = X.assign(pay=10 * X["hours"] + RNG.integers(0, 3, 300), is_insured=RNG.integers(0, 2, 300))
ROW = {"hours": 10, "job": "cook", "pay": 100, "is_insured": 0}
WELL_PAID = at_least(lambda X: X["pay"], 180)
EDGES = [("hours", "pay")]


def fitted(graph, *rules, rows=X, **params):
    params = {"max_epochs": 0, "invariants": None} | params
    rules = [c.Mutable("hours"), *rules]
    return fit(rows, WELL_PAID, causal_graph=graph, constraints=rules, **params)


@pytest.mark.parametrize("max_epochs", [0, 2])
def test_an_edge_is_a_learned_rule_with_or_without_training(max_epochs, tmp_path):
    explainer = fitted(EDGES, max_epochs=max_epochs)
    assert explainer.effects_ == {"pay": {"hours": pytest.approx(10, abs=0.05)}}
    assert answer(explainer, ROW) == ROW | {"hours": 20, "pay": 200}
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", WELL_PAID)
    assert answer(loaded, ROW) == answer(explainer, ROW)
    assert answer(fitted(explainer.causal_graph_), ROW) == answer(explainer, ROW)


def test_a_graph_that_is_found_makes_no_rule_and_can_be_passed_again():
    found = fitted("auto", max_epochs=2)
    assert found.causal_graph_.loc["hours", "pay"]
    assert found.causal_graph_.loc["pay", "hours"]
    for explainer in (found, fitted(found.causal_graph_)):
        assert explainer.effects_ == {}
        assert explainer.explain(ROW).status.item() == "impossible"


@pytest.mark.parametrize(
    ("graph", "rule", "reason"),
    [
        ([*EDGES, ("pay", "hours")], [], "part of a cycle"),
        (EDGES, [c.Immutable("pay")], "is frozen"),
        ([("hours", "job")], [], "is a category"),
        ([("hours", "is_insured")], [], "is a category|only a few values"),
        (EDGES, [c.Follows("pay", {"hours": 5})], "a rule of yours defines"),
    ],
)
def test_the_rule_book_says_why_an_edge_is_no_equation(graph, rule, reason):
    book = fitted(graph, *rule).rulebook()
    assert book["meaning"].str.contains(reason).any()
    assert not book["meaning"].str.contains("was learned").any()


def test_a_call_can_freeze_an_effect():
    explanation = fitted(EDGES).explain(ROW, constraints=[c.Immutable("pay")])
    assert explanation.status.item() == "impossible"


def test_an_error_names_the_edge():
    with pytest.raises(ValueError, match=r"the edge \('hours', 'wage'\)"):
        fitted([("hours", "wage")])
    sparse = X.assign(hours=X["hours"].where(X.index < 20), tips=X["pay"].where(X.index > 18))
    with pytest.raises(ValueError, match=r"hours -> tips.* only 1 complete row"):
        fitted([("hours", "tips")], rows=sparse)


def test_a_file_without_rows_opens_with_an_edge_that_is_no_equation(tmp_path):
    fitted(EDGES, c.Immutable("pay")).save(tmp_path / "file", rows=False)
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", WELL_PAID)
    assert loaded.explain(ROW).status.item() == "impossible"
