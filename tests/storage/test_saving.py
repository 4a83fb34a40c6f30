import os
import pickle
import subprocess
import sys
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx._storage import saving as _saving
from sklearn_fcx.costs import Linear
from tests.helpers import ROOT, answer, at_least, boost, changed, fit, grid

load = FCXCounterfactualExplainer.load
FIXTURE = ROOT / "tests" / "fixtures" / "explainer-v1.safetensors"
MODEL = at_least(lambda X: X["a"] + 2 * (X["job"] == "pilot").astype(int), 6)
DOUBLE = c.Derived("b", lambda before, after: 2 * after["a"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "explainer.safetensors"


def test_a_new_process_gives_identical_answers(explainer, rejected, path):
    explainer.save(path)
    script = (
        "import sys; from tests.helpers import *; X, y = make_loans(); model = boost(X, y);"
        "explainer = FCXCounterfactualExplainer.load(sys.argv[1], model);"
        "print(explainer.explain(X[model.predict(X) == 'bad'][:20], n_counterfactuals=2).to_json())"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], cwd=ROOT, text=True)
    assert output.strip() == explainer.explain(rejected, n_counterfactuals=2).to_json()


def test_loading_does_not_import_the_compiler_of_torch(explainer, path):
    explainer.save(path)
    script = (
        "import sys; from tests.helpers import *;"
        "FCXCounterfactualExplainer.load(sys.argv[1], boost(*make_loans())); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], cwd=ROOT, text=True)
    assert "torch._dynamo" not in output.split()


def test_a_loaded_net_has_an_optimizer_and_can_be_pickled(explainer, model, path):
    explainer.save(path)
    net = load(path, model).net_
    n_tensors = len(list(net.module_.parameters()))
    assert len(pickle.loads(pickle.dumps(net)).optimizer_.param_groups[0]["params"]) == n_tensors
    assert net.optimizer_ is net.optimizer_
    assert isinstance(pickle.loads(pickle.dumps(net)).optimizer_, type(explainer.net_.optimizer_))


@pytest.mark.filterwarnings("error")
def test_parameters_and_fitted_attributes_come_back(explainer, model, path):
    explainer.save(path)
    loaded = load(path, model)
    assert loaded.get_params() == explainer.get_params() | {"blackbox": model}
    assert_frame_equal(loaded.history_, explainer.history_)
    assert_frame_equal(loaded.causal_graph_, explainer.causal_graph_)
    assert loaded.feature_names_in_.tolist() == explainer.feature_names_in_.tolist()
    assert loaded.preprocessor_.mad_.equals(explainer.preprocessor_.mad_)
    loaded.save(again := path.with_name("again"))
    assert _saving._digest(_saving._read(again)) == _saving._digest(_saving._read(path))


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_1_still_opens():
    explainer = load(FIXTURE, MODEL, constraints=[DOUBLE])
    assert explainer.constraints == [c.NonDecreasing("a", "job"), c.Range("a", high=5), DOUBLE]
    assert answer(explainer, {"a": 1, "b": 2, "job": "cook"}) == {"a": 4, "b": 8, "job": "pilot"}
    draws = changed(explainer, refine=False).explain(grid(a=range(5), b=[0], job=["cook"]))
    assert draws.status.eq("found").all()


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_2_still_opens():
    """It has a decoder that chooses, a cost, a learned slope and retrained models."""
    explainer = load(FIXTURE.with_name("explainer-v2.safetensors"), MODEL, retrained=[MODEL] * 4)
    assert explainer.costs == {"a": Linear(up=3, per=1)}
    assert explainer.effects_ == {"b": {"a": pytest.approx(2)}}
    assert explainer.robustness == 0.7
    assert explainer.invariants is None
    assert answer(explainer, {"a": 1, "b": 2, "job": "cook"}) == {"a": 4, "b": 8, "job": "pilot"}
    draws = changed(explainer, refine=False).explain(grid(a=range(4), b=[0], job=["cook"]))
    assert draws.counterfactuals["a"].tolist() == [4] * 4


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_3_still_opens():
    """It has no generator, and it has an action, text, names, codes and a learned invariant."""
    explainer = load(FIXTURE.with_name("explainer-v3.safetensors"), MODEL)
    assert explainer.net_ is None
    assert explainer.invariants_ == [c.LessEqual("a", "b")]
    assert explainer.rulebook()["name"].tolist()[:2] == ["grow", "Cap"]
    assert explainer._fit_result.state.schema.features[1].codes == (99,)
    explanation = explainer.explain({"a": 3, "b": 12, "job": "cook"})
    assert explanation.actions[["text", "cost"]].to_numpy().tolist() == [["Grow by 4", 2]]


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_4_still_opens():
    """It was fitted with an identifier and a date, and holds made-up ones in their place."""
    path = FIXTURE.with_name("explainer-v4.safetensors")
    assert b"T-00" not in path.read_bytes()
    row = {
        "a": 3,
        "b": 12,
        "job": "cook",
        "ticket": "T-9",
        "day": pd.Timestamp("2021"),
        "ratio": 0.25,
    }
    explanation = load(path, MODEL).explain(row)
    assert explanation.actions[["text", "cost"]].to_numpy().tolist() == [["Grow by 3", 1.5]]
    assert explanation.counterfactuals[["ticket", "ratio"]].to_numpy().tolist() == [["T-9", 0.5]]


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_4_without_rows_still_opens():
    second = c.Passes(at_least(lambda X: X["a"], 5), 1).named("Second")
    path = FIXTURE.with_name("explainer-v4-no-rows.safetensors")
    explainer = load(path, MODEL, constraints=[second])
    assert explainer.threshold == "0.6 if b > 1 else 0.5"
    assert explainer.constraints[1] == c.Meanwhile("b", "0 if grow > 3 else b + 1")
    explanation = explainer.explain({"a": 1, "b": 1, "job": "pilot"})
    assert explanation.actions["text"].tolist() == ["Grow to 5"]
    assert explanation.counterfactuals.to_numpy().tolist() == [[5, 0, "pilot"]]


@pytest.mark.filterwarnings("ignore:These columns are never changed")
@pytest.mark.parametrize("architecture", ["residual", "published"])
def test_unusual_columns_and_rules_survive(path, architecture):
    X = grid(a=range(9), job=["cook", "pilot"]).astype({"a": "UInt8", "job": "string"})
    X["band"], X["flag"] = pd.cut(X.index, 3), X.index > 4
    X["day"] = pd.date_range("2020", periods=18, tz="Europe/Paris")
    X.loc[0, ["a", "day"]] = None
    rules = [
        c.Allowed("job", {"cook": ["pilot"]}),
        c.SeenTogether("band", "flag"),
        c.MaxStep("a", up=np.inf),
    ]
    params = {
        "constraints": rules,
        "feature_ranges": {"a": (0, None)},
        "architecture": architecture,
    }
    model = lambda X: MODEL(X.fillna({"a": 9}))  # noqa: E731
    explainer = fit(X, model, mc_samples=2, random_state=np.random.RandomState(0), **params)
    explainer.save(path)
    assert load(path, model).constraints == rules
    assert_frame_equal(load(path, model).transform(X), explainer.transform(X))


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, pl.from_pandas])
def test_the_model_still_gets_the_form_that_it_was_fitted_on(path, convert):
    X = convert(grid(a=range(9)))

    def model(rows):
        assert type(rows) is type(X)
        return np.asarray(rows)[:, 0] > 4

    fit(X, model).save(path)
    assert np.asarray(load(path, model).transform(X)).min() == 5


def test_rules_that_hold_functions_are_passed_again_and_checked(path):
    X, small = grid(a=range(9), b=range(9), job=["cook"]), c.Custom(lambda _, after: after["a"] < 8)
    rules = [DOUBLE, c.Immutable("job"), small]
    fit(X, MODEL, constraints=rules).save(path)
    assert load(path, MODEL, constraints=rules).constraints == rules
    assert load(path, MODEL, constraints=[DOUBLE, small]).constraints == rules
    for wrong in (None, [DOUBLE], [DOUBLE, c.Immutable("a"), small]):
        with pytest.raises(ValueError, match=r"saved with the rules \[Derived\('b', \.\.\.\)"):
            load(path, MODEL, constraints=wrong)
    with pytest.raises(ValueError, match="other results"):
        load(path, MODEL, constraints=[c.Derived("b", lambda _, after: 3 * after["a"]), small])


def test_another_model_gets_a_warning_and_verified_answers(explainer, loans, rejected, path):
    explainer.save(path)
    other = boost(loans[0][:200], loans[1][:200])
    with pytest.warns(UserWarning, match="disagrees"):
        loaded = load(path, other)
    assert (other.predict(loaded.transform(rejected)) == "good").all()
    with pytest.raises(ValueError, match="has the classes"):
        load(path, boost(loans[0], loans[1] == "good"))


def test_a_new_cutoff_is_a_disagreement(loans, path):
    X, y = loans[0][["income"]], loans[1]
    fit(X, LogisticRegression().fit(X, y), target="good").save(path)
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, y)
    with pytest.warns(UserWarning, match="disagrees"):
        assert (strict.predict(load(path, strict).transform(X[:9])) == "good").all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:],
        lambda b: b"",
        lambda b: b"a,b\n" * 9,
    ],
)
def test_a_damaged_file_is_called_damaged(path, damage):
    path.write_bytes(damage(FIXTURE.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        load(path, MODEL)


def test_a_newer_file_asks_for_an_upgrade(explainer, model, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_saving, "VERSION", 99)
        explainer.save(path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load(path, model)


def test_a_failed_save_leaves_the_old_file_whole(explainer, path, monkeypatch):
    def full_disk(_):
        raise OSError("no space")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        explainer.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def arrow(values, kind):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


def days(zone):
    return pd.date_range("2020-03-28", periods=9, tz=zone)


UNUSUAL_COLUMNS = {
    "decimal": lambda: arrow([Decimal(i) / 4 for i in range(9)], pa.decimal128(6, 2)),
    "dictionary": lambda: arrow(list("xyzxyzxyz"), pa.dictionary(pa.int8(), pa.string())),
    "arrow text": lambda: arrow([*"xyzxyzxy", None], pa.string()),
    "arrow time": lambda: arrow(days("UTC").tolist(), pa.timestamp("us", "Europe/Paris")),
    "arrow uuid": lambda: arrow([UUID(int=i).bytes for i in range(9)], pa.uuid()),
    "dateutil": lambda: days(tz.gettz("Europe/Paris")),
    "dateutil utc": lambda: days(tz.tzutc()),
    "dateutil offset": lambda: days(tz.tzoffset("X", -5400)),
    "dateutil local": lambda: days(tz.tzlocal()),
    "uuid": lambda: [UUID(int=i) for i in range(9)],
    "period": lambda: pd.period_range("2020", periods=9, freq="M"),
}


@pytest.mark.filterwarnings("ignore:These columns are never changed", "error:This model disagrees")
@pytest.mark.parametrize("kind", UNUSUAL_COLUMNS)
def test_what_save_accepts_loads(path, kind):
    if kind in ("arrow uuid", "dateutil") and pd.__version__.startswith("2.2."):
        pytest.skip("pandas 2.2 itself cannot handle this column")
    X = grid(a=range(9)).assign(b=UNUSUAL_COLUMNS[kind]())
    model = at_least(lambda X: X["a"], 6)
    fit(X, model).save(path)
    assert_frame_equal(load(path, model).transform(X), X.assign(a=X["a"].clip(6)))


def test_subclassed_rules_load(path):
    class Protected(c.Immutable):
        def __init__(self):
            super().__init__("job")

    class Stricter(c.Range):
        def _ends(self, column):
            return 7, 8

    X = grid(a=range(9), job=["cook", "pilot"])
    fit(X, MODEL, constraints=[Protected()]).save(path)
    assert load(path, MODEL).constraints == [c.Immutable("job")]
    fit(X, MODEL, constraints=[Protected(), Stricter("a")]).save(path)
    with pytest.raises(ValueError, match="code of your own"):
        load(path, MODEL)
    assert answer(load(path, MODEL, constraints=[Stricter("a")]), X[:1]) == {"a": 7, "job": "cook"}


def test_saving_again_keeps_the_permissions_and_a_link(explainer, model, path):
    path.touch(0o600)
    (link := path.with_name("current")).symlink_to(path)
    explainer.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path, model).target == "good"
