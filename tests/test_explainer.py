import pickle
import random
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer, NoCounterfactualWarning
from sklearn_fcx._explaining import engine as _engine
from sklearn_fcx.constraints import Immutable, Mutable
from tests.helpers import LOAN_RULES, at_least, changed, fit, grid


def test_transform_turns_the_decision_and_keeps_the_frame(explainer, loans, model):
    X = loans[0].head(40)
    after, accepted = explainer.transform(X), model.predict(X) == "good"
    assert (model.predict(after) == "good").all()
    assert after.index.equals(X.index)
    assert_frame_equal(after[accepted], X[accepted])
    assert after["sex"].equals(X["sex"])


def test_an_answer_does_not_depend_on_batch_order_or_chunk(explainer, rejected, monkeypatch):
    together = explainer.transform(rejected)
    alone = pd.concat([explainer.transform(rejected.iloc[[i]]) for i in range(8)])
    assert_frame_equal(alone, together.head(8), check_exact=True)
    assert_frame_equal(explainer.transform(rejected[::-1])[::-1], together, check_exact=True)
    monkeypatch.setattr(_engine, "_MOST_CHUNK_ROWS", 7)
    assert_frame_equal(explainer.transform(rejected), together, check_exact=True)


@pytest.mark.parametrize("architecture", ["residual", "published"])
def test_one_seed_gives_one_network_and_leaves_the_world_alone(loans, model, architecture):
    X, y = loans

    def world():
        states = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002
        return pickle.dumps((states, X.to_dict(), model))

    before, params = world(), {"target": "good", "architecture": architecture, "mc_samples": 3}
    first, second, unseeded = (fit(X, model, y, random_state=s, **params) for s in (3, 3, None))
    assert_frame_equal(first.history_, second.history_, check_exact=True)
    assert_frame_equal(first.transform(X[:10]), second.transform(X[:10]), check_exact=True)
    assert not unseeded.history_.equals(first.history_)
    assert world() == before


def test_explain_is_thread_safe(explainer, rejected):
    rules = [None, [Immutable("income")], [Immutable("job")]] * 2

    def run(constraints):
        return explainer.explain(rejected, constraints=constraints).to_json()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, rules)) == [run(constraints) for constraints in rules]


def test_rows_without_an_answer_stay_and_give_one_warning(explainer, rejected):
    with pytest.warns(NoCounterfactualWarning, match="20 of 20 rows") as caught:
        assert_frame_equal(
            changed(explainer, constraints=[Mutable()]).transform(rejected), rejected
        )
    assert [w.filename for w in caught] == [__file__]


def test_an_empty_query_gives_an_empty_result(explainer, rejected):
    assert_frame_equal(explainer.transform(rejected[:0]), rejected[:0])
    explanation = explainer.explain(rejected[:0], n_counterfactuals=2)
    assert explanation.counterfactuals.dtypes.equals(rejected.dtypes)
    assert explanation.to_frame().empty
    assert explanation.summary().empty


def test_a_new_target_must_restate_a_fitted_threshold(explainer, rejected):
    strict = changed(explainer, threshold=0.8)
    with pytest.raises(ValueError, match="also pass a threshold"):
        strict.explain(rejected, target="bad")
    assert strict.explain(rejected, target="bad", threshold=None).status.eq("already_target").all()
    assert strict.explain(rejected, target="good").details["probability"].min() >= 0.8


def test_score_follows_its_formula_whatever_the_weights():
    X = grid(a=range(9), b=range(9))  # both MADs are 2
    model = at_least(lambda X: X["a"], 6)
    explainer = fit(X, model, feature_weights={"a": 7}, change_cost=3)
    rows = pd.DataFrame({"a": [2, 5, 7], "b": 4})
    assert explainer.score(rows) == pytest.approx((1 / 3.1 + 1 / 1.6) / 2)
    assert explainer.score(rows, sample_weight=[1, 0, 1]) == pytest.approx(1 / 3.1)
    assert changed(explainer, constraints=[Immutable("a")]).score(rows) == 0
    with pytest.warns(UserWarning, match="No row needs a change"):
        assert np.isnan(explainer.score(rows[2:]))


def test_score_halves_an_outlier():
    X = grid(a=range(9), b=range(9))
    explainer = fit(X, at_least(lambda X: X["a"], 40), feature_ranges={"a": (0, 50)})
    assert explainer.score(pd.DataFrame({"a": [4], "b": 4})) == pytest.approx(0.5 / 19.1)


def test_a_missing_or_unfitted_model_says_what_to_type(loans):
    X, y = loans[0][["age", "income"]], loans[1]
    with pytest.raises(ValueError, match=r"explainer\.fit\(X, y, model\)"):
        FCXCounterfactualExplainer().fit(X, y)
    with pytest.raises(NotFittedError, match=r"model\.fit\(X, y\)"):
        FCXCounterfactualExplainer().fit(X, blackbox=LogisticRegression())
    with pytest.raises(TypeError, match="Pass a fitted estimator"):
        FCXCounterfactualExplainer().fit(X, y, LogisticRegression)
    with pytest.raises(ValueError, match=r"fit\(X, blackbox=model\)"):
        FCXCounterfactualExplainer().fit(X, LogisticRegression().fit(X, y))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("architecture", "deep"),
        ("causal_graph", "learn"),
        ("causal_graph", [("age", "incme")]),
        ("change_cost", -1),
        ("constraints", ["age"]),
        ("device", "abacus"),
        ("feature_ranges", {"age": (60, 20)}),
        ("feature_ranges", {"job": (0, 1)}),
        ("feature_weights", {"age": -1}),
        ("feature_weights", [1, 2]),
        ("fill_missing", "yes"),
        ("headroom", float("nan")),
        ("latent_dim", 2.5),
        ("learning_rate", 0),
        ("max_epochs", -1),
        ("max_evaluations", 3),
        ("n_proposals", 0),
        ("ordinal_features", ["school"]),
        ("plausibility", 95),
        ("random_state", "seed"),
        ("target", "god"),
        ("threshold", 80),
        ("validity_weight", float("inf")),
    ],
)
def test_a_bad_parameter_is_named_and_the_fitted_state_survives(
    explainer, loans, model, name, value
):
    refitted = changed(explainer, **{name: value})
    with pytest.raises((ValueError, TypeError), match=name):
        refitted.fit(loans[0].assign(extra=1), loans[1], model)
    assert refitted.n_features_in_ == 5
    assert refitted.net_ is explainer.net_


def test_it_is_silent_unless_verbose(loans, model, capsys):
    X, y = loans
    explainer = fit(X, model, y, target="good", **LOAN_RULES)
    explainer.transform(X[:3])
    assert capsys.readouterr() == ("", "")
    explainer.set_params(verbose=1).fit(X, y, model).transform(X[:3])
    shown = capsys.readouterr().err
    assert "Training: 100%" in shown
    assert "Explaining: 100%" in shown


def test_a_new_model_is_refused_until_a_refit(explainer, model, rejected):
    assert len(changed(explainer, blackbox=model).transform(rejected)) == len(rejected)
    with pytest.raises(NotFittedError, match="blackbox changed after fit"):
        changed(explainer, blackbox=len).transform(rejected)
    with pytest.raises(NotFittedError, match="ordinal_features changed after fit"):
        changed(explainer, ordinal_features=None).explain(rejected)


def test_every_parameter_acts_at_once_or_asks_for_a_refit(explainer, rejected):
    for name in explainer.get_params().keys() - {"n_jobs", "verbose"}:
        # A parameter that acts at once finds this value bad.
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            with pytest.raises((UserWarning, ValueError, TypeError), match=name):
                changed(explainer, **{name: object()}).explain(rejected)


@pytest.mark.parametrize(
    "name", ["target", "threshold", "constraints", "feature_weights", "causal_graph", "refine"]
)
@pytest.mark.parametrize("value", [pd.Series(range(500)), LogisticRegression(C=12345)])
def test_no_error_prints_a_whole_series_or_model(loans, model, name, value):
    with pytest.raises((ValueError, TypeError)) as caught:
        fit(loans[0], model, **{"target": "good", name: value})
    assert not re.search(r"499|12345", str(caught.value))
