import contextlib
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import skorch
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx._training.raw_draws import raw_draws
from sklearn_fcx.constraints import Follows, NonDecreasing
from sklearn_fcx.nn import FCX_VAE, TorchBlackBox, _terms
from sklearn_fcx.nn._guides import Surrogate
from sklearn_fcx.nn._loss import FCXLoss
from tests.helpers import LOAN_RULES, at_least, changed, fit

TERMS = ["kl", "proximity", "validity", "sparsity", "feasibility", "causal", "lof"]


def draws_of(explainer, X):
    task = explainer._task(X)
    draws = raw_draws(task, 8, 200)
    return draws, draws.values - task.table.origin[draws.sources]


def test_the_trained_generator_alone_nears_the_search_and_serves_either_target(
    loans, model, rejected
):
    X, figures = loans[0], []
    settings = {"target": "good", "max_epochs": 200, "refine": False} | LOAN_RULES
    # Rounding differs between processors and training amplifies it, so no single run decides.
    for seed in range(3):
        explainer = fit(X, model, random_state=seed, **settings)
        alone, searched = (changed(explainer, refine=on).explain(rejected) for on in (False, True))
        other_way = explainer.explain(X[model.predict(X) == "good"], target="bad")
        assert (model.predict(other_way.counterfactuals) == "bad").all()
        ratio = alone.details["cost"].mean() / searched.details["cost"].mean()
        figures.append([ratio, *(one.status.eq("found").mean() for one in (alone, other_way))])
    ratio, solved, solved_the_other_way = np.median(figures, axis=0)
    assert solved == 1
    assert ratio < 1.5
    assert solved_the_other_way > 0.8


def test_fitted_attributes_describe_the_training(explainer):
    assert isinstance(explainer.net_, skorch.NeuralNet)
    assert isinstance(explainer.net_.module_, FCX_VAE)
    assert not explainer.net_.module_.training
    assert explainer.history_.columns.tolist() == [*TERMS, "loss"]
    assert explainer.history_.index.tolist() == list(range(1, 31))
    assert explainer.history_["validity"].iloc[-1] < explainer.history_["validity"].iloc[0]
    assert explainer.preprocessor_.get_feature_names_out()[-2:].tolist() == ["sex_f", "sex_m"]


def test_the_feasibility_term_keeps_raw_draws_within_the_rules():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["age", "pay"])
    model = at_least(lambda X: X["pay"] - 3 * X["age"], 0)
    params = {"constraints": [NonDecreasing("age")], "max_epochs": 100, "n_examples": 0}
    shares = [
        draws_of(fit(X, model, feasibility_weight=weight, **params), X)[0].feasible.mean()
        for weight in (0, "auto")
    ]
    assert shares[1] > max(shares[0], 0.9)


# Where solved answers teach the generator, they leave 15% of its draws to the causal term.
@pytest.mark.parametrize(
    ("n_examples", "lof_weight", "gain"), [(0, 0, 0.2), (150, 0, 0.05), (150, "auto", 0.05)]
)
def test_the_causal_term_makes_an_effect_follow_with_the_sign_of_the_data(
    n_examples, lof_weight, gain
):
    cause, noise = np.random.default_rng(0).normal(size=(2, 500))
    X = pd.DataFrame({"cause": cause, "effect": -cause + 0.3 * noise})
    model, shares = at_least(lambda X: 4 * X["cause"], 2), []
    params = {"lof_weight": lof_weight, "max_epochs": 120, "n_examples": n_examples}
    # With an equation of our own that does nothing, the edge only shapes the generator.
    params |= {
        "causal_graph": [("cause", "effect")],
        "constraints": [Follows("effect", {"cause": 0})],
    }
    for weight in (0, "auto"):
        _, moves = draws_of(fit(X, model, causal_weight=weight, **params), X)
        shares.append(np.mean(moves[:, 1] < -0.5 * np.abs(moves[:, 0])))
    assert shares[1] > shares[0] + gain


@pytest.mark.parametrize("n_examples", [0, 150])
def test_the_lof_term_makes_more_draws_both_valid_and_plausible(n_examples):
    cause, noise = np.random.default_rng(0).normal(size=(2, 500))
    X = pd.DataFrame({"cause": cause, "effect": -cause + 0.4 * noise})
    model = at_least(lambda X: 4 * X["cause"], 2)
    params = {"causal_graph": None, "max_epochs": 120, "n_examples": n_examples}
    shares = []
    for weight in (0, "auto"):
        task = fit(X, model, lof_weight=weight, **params)._task(X)
        chunk = task.bind()
        draws = raw_draws(task, 8, 200)
        shares.append(np.mean(draws.valid & chunk.plausibility(draws.values, draws.sources)))
    assert shares[1] > shares[0] + 0.03


def test_the_sparsity_weight_makes_draws_change_fewer_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)).round(1)).add_prefix("x")
    model = at_least(lambda X: 2 * X.sum(axis=1), 2)
    params = {"causal_graph": None, "lof_weight": 0, "max_epochs": 60, "n_examples": 0}
    n_changes = [
        (draws_of(fit(X, model, sparsity_weight=weight, **params), X)[1] != 0).sum(1).mean()
        for weight in (0, 10)
    ]
    assert n_changes[1] < n_changes[0] - 0.5


@pytest.mark.parametrize("n_examples", [0, 60])
def test_n_neighbors_sets_the_lof_term_and_not_the_test_of_plausibility(
    loans, model, rejected, n_examples, monkeypatch
):
    monkeypatch.setattr("sklearn_fcx._training.trainer._IMITATION_STEPS", 4)
    params = {"target": "good", "n_examples": n_examples, "plausibility": 0.9}
    few, many = (fit(loans[0], model, n_neighbors=n, **params) for n in (2, 40))
    assert few.history_["lof"].iloc[0] != pytest.approx(many.history_["lof"].iloc[0], rel=0.01)
    answers = few.explain(rejected).counterfactuals
    assert few.check(rejected, answers).equals(many.check(rejected, answers))


def test_auto_trains_briefly_only_where_a_solver_reads_the_model_and_refines(
    loans, model, rejected, monkeypatch, tmp_path
):
    monkeypatch.setattr("sklearn_fcx._training.trainer._IMITATION_STEPS", 80)

    def trained(**params):
        with mock.patch.object(_terms, "kl_divergence", wraps=_terms.kl_divergence) as each_step:
            explainer = fit(loans[0], model, target="good", max_epochs="auto", **params)
        return explainer, each_step.call_count

    (brief, n_brief), (full, n_full) = trained(), trained(refine=False)
    assert 0 < 4 * n_brief < n_full
    assert trained(solver="search")[1] == n_full
    assert brief.history_[TERMS].notna().all(axis=None)
    brief.save(tmp_path / "file")
    for explainer in (brief, FCXCounterfactualExplainer.load(tmp_path / "file", model)):
        with pytest.warns(UserWarning, match="a new fit would give better answers"):
            assert len(explainer.set_params(refine=False).explain(rejected).counterfactuals)
    with warnings.catch_warnings(action="error"):
        full.explain(rejected)


def test_the_published_architecture_trains_and_gives_verified_answers(loans, model, rejected):
    params = {"architecture": "published", "mc_samples": 5, "max_epochs": 40, "refine": False}
    explainer = fit(loans[0], model, target="good", **LOAN_RULES, **params)
    answers = explainer.explain(rejected).counterfactuals
    assert explainer.history_["loss"].iloc[-1] < explainer.history_["loss"].iloc[0] / 2
    assert len(answers) > 5
    assert (model.predict(answers) == "good").all()


@pytest.mark.parametrize("behind_preprocessor", [False, True])
def test_a_torch_model_gives_its_own_gradients_and_is_not_touched(
    loans, behind_preprocessor, monkeypatch
):
    X = loans[0] if behind_preprocessor else loans[0][["age", "income"]]
    encoder = FCXPreprocessor().fit(X) if behind_preprocessor else None
    width = 10 if behind_preprocessor else 2
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(width), torch.nn.Linear(width, 1))
    with torch.no_grad():
        module[1].weight.zero_()[0, 1] = 20 if behind_preprocessor else 0.4
        module[1].bias[0] = -12 if behind_preprocessor else -18
    state = {name: value.clone() for name, value in module.state_dict().items()}
    monkeypatch.delattr(Surrogate, "learn")
    model = TorchBlackBox(module, encoder) if behind_preprocessor else module
    status = fit(X, model, max_epochs=60, refine=False).explain(X[:40]).status
    assert set(status) == {"found", "already_target"}
    assert module.training
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    assert all(p.grad is None and p.requires_grad for p in module.parameters())


@pytest.mark.parametrize("at_step", [1, 2])
def test_ctrl_c_stops_a_fit(loans, model, monkeypatch, at_step):
    calls, real = [], _terms.kl_divergence

    def interrupt(*args):
        calls.append(args)
        if len(calls) == at_step:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(_terms, "kl_divergence", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(loans[0], model, target="good", batch_size=1000)


@contextlib.contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, float64_by_default])
@pytest.mark.parametrize("architecture", ["residual", "published"])
def test_torch_s_global_modes_change_nothing(loans, model, rejected, mode, architecture):
    params = {"target": "good", "architecture": architecture, "mc_samples": 2}
    expected = fit(loans[0], model, **params)
    with mode():
        explainer = fit(loans[0], model, **params)
        assert explainer.history_.equals(expected.history_)
        assert explainer.transform(rejected[:3]).equals(expected.transform(rejected[:3]))


class NoFloat64(TorchDispatchMode):
    """Stands in for a device without float64, such as Apple's."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert getattr(result, "dtype", None) != torch.float64, function
        return result


@pytest.mark.parametrize("architecture", ["residual", "published"])
@pytest.mark.parametrize("is_module", [False, True])
def test_a_training_step_uses_no_float64(loans, architecture, is_module, monkeypatch):
    X = loans[0][["age", "income"]]
    model = torch.nn.Linear(2, 1).double() if is_module else at_least(lambda X: X["income"], 45)
    for owner, name in ((FCXLoss, "__call__"), (FCX_VAE, "_draw"), (Surrogate, "learn")):
        method = getattr(owner, name)

        def guarded(*args, method=method, **kwargs):
            with NoFloat64():
                return method(*args, **kwargs)

        monkeypatch.setattr(owner, name, guarded)
    assert len(fit(X, model, architecture=architecture, mc_samples=2).history_) == 2


@pytest.mark.parametrize("method", ["predict", "partial_fit", "fit"])
def test_the_net_says_why_it_cannot_be_used_alone(explainer, loans, method):
    with pytest.raises(NotImplementedError, match=r"explainer\.(transform|fit)"):
        getattr(explainer.net_, method)(explainer.preprocessor_.transform(loans[0]))


def test_a_nan_loss_raises(loans, model, monkeypatch):
    monkeypatch.setattr(_terms, "kl_divergence", lambda mean, _: mean.sum() * torch.nan)
    with pytest.raises(FloatingPointError, match="loss became nan"):
        fit(loans[0], model, target="good")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("architecture", ["residual", "published"])
def test_training_on_a_gpu_ends_on_the_cpu(loans, model, rejected, architecture):
    params = {"device": "cuda", "architecture": architecture}
    explainer = fit(loans[0], model, target="good", **LOAN_RULES, **params)
    assert not next(explainer.net_.module_.parameters()).is_cuda
    assert (model.predict(explainer.transform(rejected)) == "good").all()


def test_the_surrogate_never_holds_all_its_rows_embedded():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 3)), columns=list("abc"))
    encoder = FCXPreprocessor().fit(X)
    surrogate = Surrogate(encoder._encoding, 2, torch.Generator().manual_seed(0))
    sizes = []
    surrogate.embed.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
    surrogate.learn(torch.tensor(np.asarray(encoder.transform(X))).float(), torch.zeros(5000, 2), 3)
    assert 0 < max(sizes) < 1000
