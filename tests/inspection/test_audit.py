import json

import numpy as np
import pandas as pd
import pytest

import sklearn_fcx
from sklearn_fcx.constraints import Immutable, MaxStep
from sklearn_fcx.costs import Linear
from sklearn_fcx.inspection import _intervals, audit, feature_importance
from sklearn_fcx.plot import AuditDisplay, ImportanceDisplay
from tests.helpers import SCRIPT, awkward_explanation, fit, grid

X = grid(group=["p", "q"], site=["n", "s"], a=range(20), plan=["free", "gold"])


def planted(rows):
    """Group p needs `a` of 5. Group q needs 15, and the gold plan."""
    strict = (rows["a"] >= 15) & (rows["plan"] == "gold")
    return np.where(rows["group"] == "p", rows["a"] >= 5, strict).astype(float)


@pytest.fixture(scope="module")
def explainer():
    return fit(X, planted, constraints=[Immutable("group")], costs={"a": Linear(per=1)})


@pytest.fixture(scope="module")
def explanation(explainer):
    return explainer.explain(X)


def test_planted_disparities(explanation):
    table = audit(explanation, "group", reference="p", random_state=0)
    assert table["n_rows"].tolist() == [80, 80]
    assert table["declined"].tolist() == [0.25, 0.875]
    assert table["declined_ratio"].tolist() == [1, 3.5]
    assert table["found"].tolist() == [1, 1]
    assert table["median_cost"].tolist() == [3, 7]
    assert table.loc["p", ["declined_low", "declined_high"]].tolist() == pytest.approx(
        [0.168, 0.355], abs=0.001
    )
    assert table.equals(audit(explanation, X["group"], random_state=0))


def test_planted_importances(explanation):
    table = feature_importance(explanation)
    assert table.index[:2].tolist() == ["a", "plan"]
    assert table["share"].tolist() == pytest.approx([80 / 90, 40 / 90, 0, 0])
    assert table.loc["a", ["up", "down"]].tolist() == pytest.approx([80 / 90, 0])
    assert table["typical"][:2].tolist() == [5.5, "gold"]
    assert table["cost_share"][:2].tolist() == pytest.approx([540 / 580, 40 / 580])


def test_the_intervals_cover_the_truth_at_their_stated_rate(monkeypatch):
    monkeypatch.setattr(_intervals, "_RESAMPLES", 400)
    rng = np.random.default_rng(0)
    rates = [_intervals.rate_interval(k, 60, 0.9) for k in rng.binomial(60, 0.3, 400)]
    medians = [_intervals.median_interval(v, 0.9, rng) for v in rng.lognormal(size=(400, 60))]
    assert np.mean([low <= 0.3 <= high for low, high in rates]) == pytest.approx(0.9, abs=0.04)
    assert np.mean([low <= 1 <= high for low, high in medians]) == pytest.approx(0.9, abs=0.04)


def test_a_small_group_says_that_it_has_no_interval(explanation):
    with pytest.warns(UserWarning, match="'few' are too small"):
        table = audit(explanation, ["few"] * 3 + ["rest"] * 157)
    assert table.loc["few"].filter(like="_low").isna().all()
    assert table["note"].str.contains("too small").tolist() == [True, False]


@pytest.mark.parametrize(
    "by", [["group", "site"], X[["group", "site"]], [X["group"], X["site"].to_numpy()]]
)
def test_several_keys_give_a_group_for_each_combination(explanation, by):
    groups = [("p", "n"), ("p", "s"), ("q", "n"), ("q", "s")]
    assert explanation.summary(by).index.tolist() == groups
    assert audit(explanation, by, reference=("q", "n"))["declined_ratio"].tolist()[2:] == [1, 1]


def test_a_quantity_is_no_grouping(explanation):
    income = pd.Series(np.arange(160) / 7, name="income")
    with pytest.raises(ValueError, match=r"pd.qcut\(X\['income'\], 4\)"):
        audit(explanation, income)
    with pytest.raises(ValueError, match=r"pd.qcut\(X\['income'\], 4\)"):
        explanation.summary(income)
    assert len(explanation.summary(pd.qcut(income, 4))) == 4


@pytest.mark.filterwarnings("ignore:The groups")
def test_users_text_stays_text_in_the_pictures():
    explanation = awkward_explanation()
    importance = ImportanceDisplay.from_explanation(explanation)
    groups = AuditDisplay.from_explanation(explanation, SCRIPT, measure="declined")
    for display, text in ((importance, SCRIPT), (groups, "$5 - $10")):
        display.figure_.canvas.draw()
        assert display.ax_.get_yticklabels()[0].get_text().startswith(text)


def test_the_json_holds_what_is_needed_to_defend_an_answer(explainer):
    rule = MaxStep("a", up=1)
    document = json.loads(explainer.explain(X.loc[[0, 8]], constraints=[rule]).to_json())
    assert document["rules"] == ["Immutable('group')", repr(rule)]
    assert document["costs"] == {"a": repr(Linear(per=1))}
    assert (document["solver"], document["package_version"]) == ("search", sklearn_fcx.__version__)
    stuck, answered = document["rows"]
    assert list(stuck["closest"]) == list(X.columns)
    assert answered["closest"] is None
