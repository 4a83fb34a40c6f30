"""`max_epochs=0`: nothing is trained, and torch stays out."""

import subprocess
import sys

import pytest

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.plot import LatentDisplay, LossDisplay
from tests.helpers import ROOT, changed, fit, grid

X = grid(a=range(20), b=range(5))
WHOLE_WAY = """
import sys
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
import sklearn_fcx
from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor

X, y = sklearn_fcx.datasets.load_german_credit(return_X_y=True)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=999)).fit(X, y)
FCXCounterfactualExplainer(target="good", max_epochs=0).fit(X, y, model).save(sys.argv[1])
explainer = FCXCounterfactualExplainer.load(sys.argv[1], model)
explanation = explainer.explain(X[:9], n_counterfactuals=2)
assert '"found"' in explanation.to_json()
assert explainer.check(X[:9], explanation.counterfactuals)["valid"].all()
assert "torch" not in sys.modules
assert sklearn_fcx.nn.FCX_VAE and "torch" in sys.modules
"""


def model(rows):
    return rows["a"] >= 12


@pytest.fixture(scope="module")
def explainer():
    return fit(X, model, max_epochs=0)


def test_torch_is_not_imported_from_fit_to_json(tmp_path):
    command = [sys.executable, "-c", WHOLE_WAY, tmp_path / "file"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_there_is_an_answer_but_no_net_and_no_history(explainer, tmp_path):
    explainer.save(tmp_path / "file")
    for each in (explainer, FCXCounterfactualExplainer.load(tmp_path / "file", model)):
        assert each.transform(X[:1]).to_numpy().tolist() == [[12, 0]]
        assert each.net_ is None
        assert each.history_.empty
        assert each.preprocessor_.transform(X).shape == X.shape


@pytest.mark.parametrize(
    "use",
    [
        lambda explainer: fit(X, model, max_epochs=0, refine=False),
        lambda explainer: changed(explainer, refine=False).explain(X),
        LossDisplay.from_estimator,
        lambda explainer: LatentDisplay.from_estimator(explainer, X),
    ],
)
def test_what_needs_the_generator_says_what_to_set(explainer, use):
    with pytest.raises(ValueError, match="max_epochs='auto'"):
        use(explainer)
