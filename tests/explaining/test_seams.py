"""A new rule, cost or scorer is one class, a new solver one function, and the engine uses it."""

from dataclasses import replace

import numpy as np
import pytest

from sklearn_fcx._core.arrays import Candidates
from sklearn_fcx._core.cost import CellCost
from sklearn_fcx._core.scoring import Scorer, Scores
from sklearn_fcx._explaining import problems
from sklearn_fcx._explaining.scorers import Scorers
from sklearn_fcx._problem.rule import Rule
from tests.helpers import at_least, changed, fit, grid

ROW = grid(a=[0], b=[0])


@pytest.fixture(scope="module")
def explainer():
    """The cheapest answer raises a to 6."""
    return fit(grid(a=range(13), b=range(13)), at_least(lambda X: 2 * X["a"] + X["b"], 12))


def answer_with(explainer, **parts):
    task = explainer._task(ROW)
    task = replace(task, request=replace(task.request, **parts))
    return task.run().answers.to_numpy().tolist()


def test_a_rule(explainer):
    class Level(Rule):
        def _check(self, rows, values, sources):
            return values[:, 0] == values[:, 1]

    assert answer_with(changed(explainer, constraints=[Level()])) == [[4, 4]]


def test_a_cost(explainer):
    class Squared(CellCost):
        def price(self, before, after, sources):
            return (after - before) ** 2

    assert answer_with(explainer, cell_costs=lambda table: [Squared(), Squared()]) == [[5, 2]]


@pytest.mark.parametrize(("least", "expected"), [(9, [[9, 0]]), (3, [])])
def test_a_scorer_guides_the_search_but_the_model_has_the_last_word(
    explainer, least, expected, monkeypatch
):
    class FirstColumn(Scorer):
        def score(self, outcomes, sources):
            return Scores(valid=outcomes[:, 0] >= least, margin=outcomes[:, 0] - least)

    monkeypatch.setattr(Scorers, "_scorer", lambda *_: FirstColumn())
    assert answer_with(explainer) == expected


def test_a_solver(explainer, monkeypatch):
    def diagonal(state, positions):
        for step in range(13):
            state.offer(Candidates(positions, state.problem.origin[positions] + step))
        state.ask()
        return positions

    monkeypatch.setitem(problems.SOLVERS, "search", [diagonal])
    assert np.array_equal(answer_with(explainer), [[4, 4]])
