import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx.constraints import Derived, Immutable
from tests.helpers import SCRIPT, awkward_explanation, fit, grid


@pytest.fixture(scope="module")
def explanation():
    """Six hours are needed, or a master's; nothing helps a cook."""
    X = grid(
        hours=range(9), school=["none", "master"], job=["clerk", "cook"], team=["a", "b", None]
    )
    X["pay"] = 10.5 * X["hours"]
    rules = [Immutable("job", "team"), Derived("pay", lambda _, after: 10.5 * after["hours"])]

    def model(X):
        return ((X["hours"] >= 6) | (X["school"] == "master")) & (X["job"] != "cook")

    explainer = fit(X, model, constraints=rules, ordinal_features={"school": ["none", "master"]})
    rows = pd.DataFrame(
        {
            "hours": [5, 7, 1, 0],
            "school": "none",
            "job": ["clerk", "clerk", "cook", "clerk"],
            "team": ["a", "a", "a", None],
            "pay": [52.5, 73.5, 10.5, 0],
        },
        index=["ann", "bo", "cy", "ann"],
    )
    return explainer.explain(rows, n_counterfactuals=2)


def test_the_fields_line_up(explanation):
    assert explanation.status.tolist() == ["found", "already_target", "impossible", "found"]
    assert explanation.counterfactuals.index.tolist() == [(0, 0), (0, 1), (3, 0), (3, 1)]
    assert explanation.details["cost"].tolist() == [0.5, 1, 1, 3]
    assert explanation.changes.iloc[0].tolist() == [0, 0, "hours", 5, 6]
    assert explanation.closest.index.tolist() == [2]
    with pytest.raises(dataclasses.FrozenInstanceError):
        explanation.status = None


def test_the_repr_states_the_condition_and_counts(explanation):
    assert repr(explanation) == (
        "Explanation(prediction = 1; 4 rows: 2 found, 1 already_target, 1 impossible, 0 not_found)"
    )


def test_describe_gives_sentences_under_the_rows_own_label(explanation):
    assert explanation.describe(position=0, labels={"hours": "your hours"}).splitlines() == [
        "Row ann: to reach prediction = 1",
        "- Raise your hours from 5 to 6",
        "- As a result, pay rises from 52.5 to 63",
    ]
    assert explanation.describe(position=3).endswith("Change school from none to master")
    assert explanation.describe(position=1) == "Row bo: no change is needed for prediction = 1"
    assert "no allowed change is enough" in explanation.describe(position=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"position": "ann"}, "not an index label"),
        ({"position": 4}, "there are 4 rows"),
        ({"position": 0, "rank": 2}, r"ranks \[0, 1\]"),
        ({"position": 0, "labels": {"hour": "h"}}, "Did you mean 'hours'"),
    ],
)
def test_describe_refuses_what_is_not_there(explanation, arguments, message):
    with pytest.raises((IndexError, ValueError), match=message):
        explanation.describe(**arguments)


def test_to_frame_keeps_rows_without_an_answer(explanation):
    flat = explanation.to_frame()
    assert flat.index.tolist() == ["ann", "ann", "bo", "cy", "ann", "ann"]
    assert flat["hours"].tolist() == [6, 5, 7, 1, 0, 6]
    assert flat["rank"].tolist() == [0, 1, pd.NA, pd.NA, 0, 1]
    assert flat["status"].iloc[3] == "impossible"


def test_to_frame_never_overwrites_a_column():
    X = grid(cost=range(9), status=["single"])
    flat = fit(X, lambda X: X["cost"] > 3).explain(X[:1]).to_frame()
    assert flat[["cost", "status", "cost_", "status_"]].iloc[0].tolist() == [
        4,
        "single",
        2,
        "found",
    ]


def test_to_json_follows_its_schema(explanation):
    document = json.loads(explanation.to_json())
    assert (document["version"], document["condition"]) == (1, "prediction = 1")
    assert document["rows"][2] == {
        "condition": "prediction = 1",
        "position": 2,
        "label": "cy",
        "status": "impossible",
        "counterfactuals": [],
        "closest": explanation.closest.loc[2].to_dict(),
    }
    option = document["rows"][0]["counterfactuals"][0]
    assert {"optimal", "changes", "prediction_before"} <= option.keys()
    assert set(option) == {"rank", *explanation.details, "changes"}
    assert option["changes"] == [
        {"feature": "hours", "before": 5, "after": 6, "derived": False},
        {"feature": "pay", "before": 52.5, "after": 63.0, "derived": True},
    ]


def test_summary_covers_the_rows_that_need_a_change(explanation):
    overall = explanation.summary().loc["all"]
    assert overall[:7].tolist() == pytest.approx([3, 2 / 3, 1 / 3, 0, 0.75, 0.75, 1])
    assert overall["most_changed"] == {"hours": 0.5, "school": 0.5}


def test_summary_by_group_includes_the_missing_one(explanation):
    by_team = explanation.summary(by="team")
    assert by_team.index.isna().tolist() == [False, True]
    assert by_team[["n_rows", "found", "mean_cost"]].to_numpy().tolist() == [
        [2, 0.5, 0.5],
        [1, 1, 1],
    ]
    assert explanation.summary(by=np.array([1, 2, 1, 1]))["n_rows"].tolist() == [3, 0]


@pytest.mark.parametrize(
    ("by", "message"),
    [(pd.Series(list("abab")), "index differs"), (["a"], "for 4 rows"), ("teem", "mean 'team'")],
)
def test_summary_refuses_groups_that_do_not_match(explanation, by, message):
    with pytest.raises(ValueError, match=message):
        explanation.summary(by=by)


def test_html_shows_only_changes_and_stays_small():
    X = grid(a=range(9), untouched=[0, 1])
    html = fit(X, lambda X: X["a"] > 5).explain(pd.concat([X] * 100))._repr_html_()
    assert "untouched" not in html
    assert "1790 more rows" in html
    assert len(html) < 10_000


def test_names_and_levels_stay_text():
    explanation = awkward_explanation()
    assert "<script>" not in explanation._repr_html_()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in explanation._repr_html_()
    assert f'"feature": "{SCRIPT}", "before": "$5 - $10"' in explanation.to_json()


def test_float32_values_read_as_they_were_typed():
    X = grid(a=np.arange(10) / 10).astype("float32")
    explanation = fit(X, lambda X: X["a"] > 0.65).explain(X[1:2])
    assert explanation.describe(position=0).endswith("from 0.1 to 0.7")
    assert '"before": 0.1, "after": 0.7' in explanation.to_json()


def test_without_a_target_each_row_is_told_its_own_class():
    X = grid(hours=range(10))
    explainer = fit(
        X, lambda X: np.where(X["hours"] > 7, "quits", "stays"), target=None, max_epochs=0
    )
    explanation = explainer.explain(X)
    assert "(prediction = quits for 8 rows, stays for 2 rows;" in repr(explanation)
    assert explanation.describe(position=0).startswith("Row 0: to reach prediction = quits")
    assert json.loads(explanation.to_json())["rows"][9]["condition"] == "prediction = stays"
    assert "prediction = stays: cost" in explanation._repr_html_()
