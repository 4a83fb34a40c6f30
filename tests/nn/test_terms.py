"""Each loss term against a value worked out on paper, or by another library."""

import math

import numpy as np
import pytest
import torch
from sklearn.neighbors import LocalOutlierFactor
from torch import tensor
from torch.distributions import Normal, kl_divergence

from sklearn_fcx.nn import LOFLoss, _terms
from sklearn_fcx.nn._lof import NoveltyLOF

# One number, then a category that moves from its first level to its third.
IS_NUMBER = tensor([True, False, False, False])
X, CHANGE = tensor([[0.5, 1, 0, 0]]), tensor([[-0.2, -1, 0, 1]])
UNIT = tensor([0.1, 1, 1, 1])


def points(n_rows, seed=0):
    return tensor(np.random.default_rng(seed).normal(size=(n_rows, 3)))


def test_kl_equals_that_of_torch_distributions():
    mean, variance = points(5), points(5, 1).exp()
    expected = kl_divergence(Normal(mean, variance.sqrt()), Normal(0, 1)).mean()
    assert _terms.kl_divergence(mean, variance) == pytest.approx(expected)


def test_proximity_is_distance_in_mads_plus_the_price_of_the_new_level():
    assert _terms.proximity(CHANGE, tensor([[10.0, 0, 1, 2]]), IS_NUMBER) == pytest.approx(2 + 2)


def test_published_proximity_adds_the_distance_from_one_hot():
    rows, blocks = tensor([[0.3, 0.5, 0.5, 0.5]]), tensor([[0.0], [1], [1], [1]])
    value = _terms.published_proximity(rows - X, rows, tensor([70.0, 1, 1, 1]), blocks)
    assert value == pytest.approx(14 + 1.5 + 0.5)


def test_sparsity_counts_changes_smoothly():
    assert _terms.sparsity(CHANGE, X, UNIT, IS_NUMBER) == pytest.approx(2 / 2.25 + 1)
    assert _terms.published_sparsity(CHANGE, IS_NUMBER) == pytest.approx(0.5 * 0.2 + 0.5 * 1)


def test_validity_is_a_hinge_against_the_best_rival():
    own, rival = _terms.goal_and_rival(tensor([[0.0, 1, 3], [5, 1, 3]]), tensor([1, 0]))
    assert _terms.validity(own, rival, 0.5).tolist() == [2.5, 0]
    published = _terms.published_validity(tensor(math.log(3)), tensor(0.0), 0.764)
    assert published == pytest.approx(0.764 - (0.75 - 0.5))


def test_feasibility_is_the_distance_past_the_bounds():
    down, up = tensor([[-0.05, -1, -1, -1]]), tensor([[1.0, 1, 1, 0]])
    assert _terms.feasibility(CHANGE, down, up, UNIT) == pytest.approx(1.5 + 1)


def test_causal_is_the_shortfall_of_the_effect():
    cause, falling_effect = tensor([[1.0], [0]]), tensor([[0.0], [-1]])
    moves = tensor([[2.0, 0], [2, -1], [2, -3], [2, 1], [0, 5]])
    value = _terms.causal(moves, cause, falling_effect, tensor([0.5]), tensor([1.0]))
    assert value.tolist() == [0.25, 0, 0, 0.5, 0]


def test_published_causal_keeps_the_sign_of_the_link():
    rows = points(50)
    covariance = np.cov(rows.numpy().T)
    linked, unlinked = torch.zeros(2, 3, 3)
    linked[0, 1], unlinked[0, 2] = -1, 1
    expected = max(0.2 + covariance[0, 1], 0) ** 2 + covariance[0, 2] ** 2
    assert _terms.published_causal(rows, linked, unlinked) == pytest.approx(expected)


def test_outlierness_spares_inliers_and_rows_that_were_outliers():
    value = _terms.outlierness(tensor([0.9, math.e, 3.0]), tensor([0.5, 0.5, 4.0]))
    assert value.tolist() == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    "term",
    [
        lambda change: _terms.proximity(change, torch.ones(4), IS_NUMBER),
        lambda change: _terms.sparsity(change, X, UNIT, IS_NUMBER),
        lambda change: _terms.published_sparsity(change, IS_NUMBER),
        lambda change: _terms.feasibility(change, 0 * X, 0 * X, UNIT),
    ],
)
def test_gradients_reach_both_numbers_and_levels(term):
    change = CHANGE.clone().requires_grad_()
    term(change).backward()
    assert change.grad[0, 0] < 0 < change.grad[0, 3]


@pytest.mark.parametrize("k", [3, 20])
def test_lof_equals_that_of_scikit_learn(k):
    expected = -LocalOutlierFactor(k).fit(points(100)).negative_outlier_factor_.mean()
    assert LOFLoss(k)(points(100)).item() == pytest.approx(expected, abs=1e-5)
    assert LOFLoss(k)(points(100).float()).item() == pytest.approx(expected, abs=1e-5)


def test_novelty_lof_equals_that_of_scikit_learn():
    expected = -LocalOutlierFactor(5, novelty=True).fit(points(60)).score_samples(points(9, 1))
    np.testing.assert_allclose(NoveltyLOF(points(60), 5)(points(9, 1)), expected, rtol=1e-2)


def test_lof_passes_gradcheck():
    assert torch.autograd.gradcheck(LOFLoss(3), points(12).requires_grad_())


@pytest.mark.parametrize(
    "batch", [torch.ones(30, 2), points(3).repeat(25, 1), points(4), points(1)], ids=len
)
def test_lof_stays_finite_on_duplicates_and_small_batches(batch):
    batch = batch.float().requires_grad_()
    loss = LOFLoss(20)(batch)
    loss.backward()
    assert loss.isfinite()
    assert batch.grad.isfinite().all()


def test_pairwise_distances_are_euclidean():
    assert LOFLoss().pairwise_distances(tensor([[0.0, 0], [3, 4]])).tolist() == [[0, 5], [5, 0]]
