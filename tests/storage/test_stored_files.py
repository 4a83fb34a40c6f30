"""What users stored with a release still opens. The fixtures are never rewritten."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor, compat
from sklearn_fcx.nn import FCX_VAE
from tests.helpers import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
X = pd.DataFrame(
    {
        "job": pd.Series(["cook", "clerk", "cook", "pilot"], dtype=object),
        "age": [20, 30, 60, 40],
        "rate": np.array([0.1, 0.3, 0.2, 0.5], "float32"),
        "size": pd.Categorical(list("SLSL"), pd.Index(["S", "L"], dtype=object), ordered=True),
    }
)


@pytest.fixture
def d():
    return FCXPreprocessor(immutable_features=["age"]).fit(X)


def restored(module, name):
    module.load_state_dict(torch.load(FIXTURES / name, weights_only=True))
    return module.eval()


def test_a_pickled_preprocessor_opens_whole():
    encoder = pickle.loads((FIXTURES / "preprocessor-v1.pkl").read_bytes())
    assert encoder.transform(X)[1].tolist() == [0.5000000279396773, 1, 0, 0, 0, 1, 0.25]
    assert encoder.get_feature_names_out()[[0, -1]].tolist() == ["rate", "age"]
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoder.transform(X)), X)
    assert FCX_VAE(7, 2, encoder).immutables == -1


def test_a_classifier_checkpoint_gives_the_same_logits(d):
    classifier = restored(compat.BlackBox(7), "classifier-v1.pth")
    logits = classifier(torch.tensor(d.transform(X)).float())
    assert logits[0].tolist() == pytest.approx([0.2607195, 0.1027495], abs=1e-6)


def test_network_checkpoints_decode_the_same_rows(d):
    published = restored(FCX_VAE(7, 2, d), "vae-v1.pth")
    decoded = published.decoder(torch.ones(1, 3))
    assert decoded[0, :3].tolist() == pytest.approx([0.5264699, 0.4477817, 0.513023], abs=1e-6)

    residual = restored(FCX_VAE(7, 2, d, architecture="residual"), "residual-vae-v1.pth")
    decoded = residual.decoder(9 * torch.ones(4, 4), torch.tensor(d.transform(X)).float())
    assert decoded[0].tolist() == pytest.approx([0, 0, 1, 0, 1, 0, 0], abs=1e-6)


def test_an_explainer_of_format_4_keeps_its_slopes_its_limits_and_its_answers(tmp_path):
    """It has a learned `Follows`, a `MaxStep` of 100 on that effect, and a graph."""

    def model(rows):
        return expit(rows["pay"] - 179.5)

    old = FCXCounterfactualExplainer.load(FIXTURES / "explainer-v4-follows.safetensors", model)
    old.save(tmp_path / "again")
    rows = pd.DataFrame({"hours": [10, 2], "pay": [100, 20], "tips": [5, 1]})
    for explainer in (old, FCXCounterfactualExplainer.load(tmp_path / "again", model)):
        explanation = explainer.explain(rows)
        assert explainer.effects_ == {"pay": {"hours": pytest.approx(8.37108)}}
        assert explanation.counterfactuals.values.tolist() == [[20, 184, 5]]
        assert explanation.status.tolist() == ["found", "impossible"]


STUDENT = {"study": 5, "marks": 50, "sleep": 8.0}


def studying():
    """Marks level off with study. The model wants 60 or more."""
    row = np.arange(620)
    study = row % 31
    marks = 30 + 45 * (1 - np.exp(-study / 9)) + row % 7 - 3
    rows = pd.DataFrame({"study": study, "marks": marks.round(), "sleep": 6 + row % 29 / 10})
    y = rows["marks"] >= 60
    return rows, y, DecisionTreeClassifier(max_depth=1).fit(rows, y)


@pytest.mark.parametrize("name", ["explainer-v5", "explainer-v5-no-rows"])
def test_an_explainer_of_format_5_keeps_its_equations_and_tolerances(name):
    explainer = FCXCounterfactualExplainer.load(FIXTURES / f"{name}.safetensors", studying()[2])
    assert explainer.explain(STUDENT).counterfactuals.values.tolist() == [[12, 63, 7.8]]
    verdict = explainer.check(STUDENT, (FIXTURES / "reply-0.5.0.json").read_text())
    assert verdict[["valid", "feasible"]].all(axis=None)
    with pytest.warns(UserWarning, match="trained only briefly"):
        explainer.set_params(refine=False).explain(STUDENT)
