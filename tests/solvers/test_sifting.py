"""`refine=False`, on planted draws: a row at 0, and a draw for each value of `a`."""

import numpy as np
import pytest

from sklearn_fcx._core.arrays import Candidates
from sklearn_fcx._solvers.sifting import Sifter
from sklearn_fcx._solvers.solver import solve
from tests.helpers import at_least, fit, grid, problem_of

ROW = grid(a=[0], b=[0])


@pytest.fixture(scope="module")
def explainer():
    model = at_least(lambda X: X[["a", "b"]].max(axis=1), 90)
    return fit(grid(a=range(0, 200), b=[0, 50, 100]), model, plausibility=None)


def sift(explainer, draws, n_asked, n_options=1):
    """The answers, and how many draws the model saw."""
    problem = problem_of(explainer, ROW)
    before = problem.budget.spent[0]
    starts = Candidates(np.zeros(len(draws), int), np.array(draws, float).reshape(-1, 2))
    steps = [Sifter(problem, starts, n_asked)]
    solution = solve(problem, steps, np.array([0]), starts[:0], n_options)
    return solution.answers.values.tolist(), problem.budget.spent[0] - before


def test_few_model_rows_get_near_the_best_of_many_draws(explainer):
    answers, n_seen = sift(explainer, [[a, 0] for a in range(80, 101)], n_asked=12)
    assert answers == [[90, 0]]
    assert n_seen <= 12


def test_draws_of_very_unlike_costs_are_narrowed_down_to_the_best(explainer):
    answers, n_seen = sift(explainer, [[a, 0] for a in range(1, 200)], n_asked=32)
    assert answers == [[90, 0]]
    assert n_seen <= 32


def test_an_answer_is_always_one_of_the_draws(explainer):
    assert sift(explainer, [[10, 0], [150, 0], [170, 0]], n_asked=32)[0] == [[150, 0]]


def test_repeats_and_draws_dearer_than_an_answer_cost_no_model_rows(explainer):
    draws = [[a, 0] for a in range(150, 160)] + [[95, 0]] * 20
    assert sift(explainer, draws, n_asked=4) == ([[95, 0]], 1)


def test_a_further_option_gets_model_rows_of_its_own(explainer):
    draws = [[0, 190], [95, 0], [95, 0], [95, 0]]
    assert sift(explainer, draws, n_asked=1, n_options=2)[0] == [[95, 0], [0, 100]]


def test_no_draws_give_no_answer(explainer):
    assert sift(explainer, [], n_asked=8) == ([], 0)
