"""What the generator learns from solved rows. `refine=False` shows its draws alone."""

import copy

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx._core.arrays import fingerprints
from sklearn_fcx._training.trainer import Trainer
from sklearn_fcx.constraints import Immutable
from tests.helpers import fit, problem_of

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(0, 1000, (600, 3)), columns=list("abc")).astype(float)
X.loc[::10, "a"] = np.nan


def cliffs(rows):
    return ((rows["a"] >= 873) | (rows["b"] <= 61)).astype(float)


ROWS = X[cliffs(X) == 0][:60]


@pytest.fixture(scope="module")
def explainer():
    return fit(X, cliffs, max_epochs=120, n_examples=300, fill_missing=True, refine=False)


def test_the_draws_hit_the_exact_values_that_the_model_rewards(explainer):
    answers = explainer.transform(ROWS.dropna())
    assert ((answers["a"] == 873) | (answers["b"] == 61)).mean() > 0.9


def test_the_draws_fill_missing_cells(explainer):
    rows = ROWS[ROWS["a"].isna() & (ROWS["b"] > 500)]
    assert (explainer.transform(rows)["a"] >= 873).all()
    assert len(rows) > 1


@pytest.mark.parametrize("frozen", ["a", "b"])
def test_the_draws_serve_under_a_rule_that_training_did_not_see(explainer, frozen):
    assert explainer.explain(ROWS, constraints=[Immutable(frozen)]).status.eq("found").mean() > 0.9


def test_the_draws_serve_the_other_class(explainer):
    accepted = X[cliffs(X) == 1].dropna()[:30]
    assert explainer.explain(accepted, target=0).status.eq("found").mean() > 0.9


def test_without_a_solver_there_are_more_draws(explainer):
    def distinct_draws(refine):
        problem = problem_of(copy.copy(explainer).set_params(refine=refine), ROWS)
        draws = problem.draws(np.arange(len(ROWS)))
        return set(fingerprints(draws.values, draws.sources))

    assert len(distinct_draws(refine=False)) > 1.5 * len(distinct_draws(refine=True))


def test_without_a_solver_the_model_sees_n_proposals_draws_at_most(explainer):
    task = explainer._task(ROWS)
    row_and_answer = 2
    assert task.run().model_rows.max() <= explainer.n_proposals + row_and_answer


def test_a_row_alone_gets_the_draws_that_it_gets_in_a_batch(explainer):
    alone = pd.concat([explainer.transform(ROWS[i : i + 1]) for i in range(5)])
    assert alone.equals(explainer.transform(ROWS)[:5])


def test_many_examples_do_not_multiply_the_length_of_training(monkeypatch):
    steps = []
    monkeypatch.setattr(Trainer, "_relabel", lambda _, progress: steps.append(progress))
    monkeypatch.setattr("sklearn_fcx._training.trainer._IMITATION_STEPS", 40)
    fit(X, cliffs, max_epochs=5, n_examples=300)
    assert len(steps) == 40


def test_a_loaded_generator_draws_the_same(explainer, tmp_path):
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", cliffs)
    assert loaded.transform(ROWS).equals(explainer.transform(ROWS))
