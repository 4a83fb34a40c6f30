"""A refit starts afresh, and writes nothing that the user's model writes."""

from pathlib import Path

import numpy as np
import pytest
import skorch
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fcx._models.retrained.cloning import fit_clone, template_of
from tests.helpers import fit

X = np.random.default_rng(0).normal(size=(120, 2)).astype("float32")
Y = (X.sum(1) > 0).astype("int64")


def network(n_outputs=2):
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(2, 4), torch.nn.Tanh(), torch.nn.Linear(4, n_outputs)
    )


def classifier(module, **settings):
    usual = {"criterion": torch.nn.CrossEntropyLoss, "lr": 1.0, "max_epochs": 9, "verbose": 0}
    return skorch.NeuralNetClassifier(module, **usual | settings)


class Logged(LogisticRegression):
    def __init__(self, save_to=None):
        super().__init__()
        self.save_to = save_to

    def fit(self, X, y):
        Path(self.save_to).write_text(str(super().fit(X, y).coef_))
        return self


class OwnCallback(skorch.callbacks.Callback):
    def on_train_end(self, net, **_):
        Path("own.txt").write_text(str(net.history[-1, "train_loss"]))


WRITERS = {
    "checkpoint": lambda: classifier(
        network(), callbacks=[("best", skorch.callbacks.Checkpoint()), OwnCallback()]
    ),
    "catboost": lambda: pytest.importorskip("catboost").CatBoostClassifier(9, verbose=0),
    "a step of the user's own": lambda: make_pipeline(
        StandardScaler(), Logged("weights.txt"), memory="cache"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_refits_leave_the_files_of_the_model_alone(name, tmp_path, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.chdir(tmp_path)
    model = WRITERS[name]().fit(X, Y)
    written = files()
    assert len(fit(X, model, Y, retrained=3, max_epochs=0).retrained_) == 3
    assert files() == written != {}


def test_a_callback_that_shapes_the_training_stays():
    callbacks = [skorch.callbacks.EarlyStopping(), skorch.callbacks.Checkpoint()]
    [kept] = template_of(classifier(network(), callbacks=callbacks)).callbacks
    assert isinstance(kept, skorch.callbacks.EarlyStopping)


def test_a_module_instance_starts_from_new_weights_by_its_seed():
    model = classifier(network()).fit(X, Y)
    template = template_of(model).set_params(max_epochs=0)
    state = torch.get_rng_state()
    first, again, other = (fit_clone(template, X, Y, seed).module_[0].weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert not torch.equal(first, model.module_[0].weight)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_weight_that_cannot_be_reset_is_refused():
    module = network()
    module.register_parameter("own", torch.nn.Parameter(torch.ones(1)))
    with pytest.raises(ValueError, match=r"'own' cannot be reset.*retrained="):
        fit(X, classifier(module).fit(X, Y), Y, retrained=2, max_epochs=0)


def test_a_column_of_targets_keeps_its_shape():
    y = X.sum(1, keepdims=True)
    model = skorch.NeuralNetRegressor(network(1), lr=0.2, max_epochs=40, verbose=0).fit(X, y)
    explainer = fit(X, model, y, target=(1, None), retrained=2, max_epochs=0)
    assert np.corrcoef(explainer.retrained_[0].predict(X).ravel(), y.ravel())[0, 1] > 0.9
