import importlib

import joblib
import numpy as np
import pytest
import sklearn
import torch
from threadpoolctl import threadpool_info

from sklearn_fcx._explaining import engine as _engine
from tests.helpers import changed, fit, grid


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(_engine, "_MOST_CHUNK_ROWS", 3)


def test_two_workers_give_the_serial_answers(explainer, rejected):
    serial = explainer.explain(rejected, n_counterfactuals=2).to_json()
    assert changed(explainer, n_jobs=2).explain(rejected, n_counterfactuals=2).to_json() == serial


def test_workers_share_the_cores(monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)

    def model(rows):
        threads = max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))
        return np.full(len(rows), 1 - threads / 10_000)

    X = grid(a=range(6))
    explainer = fit(
        X, model, threshold=1 - (max(joblib.cpu_count() // 2, 1) + 0.5) / 10_000, n_jobs=2
    )
    assert explainer.explain(X).status.eq("already_target").all()


class Logged:
    """A model that notes each time that it arrives in a process."""

    def __init__(self, model, folder):
        self.model, self.folder, self.classes_ = model, folder, model.classes_

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / "arrivals").open("a") as log:
            log.write("x")


def test_a_dask_cluster_gives_the_serial_answers_and_each_worker_one_copy(
    loans, model, rejected, tmp_path
):
    distributed = pytest.importorskip("distributed")
    explainer = fit(loans[0], Logged(model, tmp_path), target="good")
    serial = explainer.explain(rejected).to_json()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        client.amm.stop()  # on a timer, Dask drops an idle worker's copy, which it fetches again
        assert changed(explainer, n_jobs=2).explain(rejected).to_json() == serial
    assert (tmp_path / "arrivals").read_text() in ("x", "xx")


@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_workers_get_the_configuration_of_scikit_learn(backend):
    X = grid(a=range(6))
    explainer = fit(X, lambda X: X["a"] >= 5 * ~np.bool_(sklearn.get_config()["assume_finite"]))
    with joblib.parallel_config(backend=backend), sklearn.config_context(assume_finite=True):
        assert changed(explainer, n_jobs=2).explain(X).status.eq("already_target").all()


@pytest.mark.timeout(120)
def test_dask_workers_that_lack_the_model_say_what_to_install(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "only_here.py").write_text("def model(rows): return rows['a'] > 4")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster),
    ):
        monkeypatch.syspath_prepend(tmp_path)
        explainer = fit(X := grid(a=range(9)), importlib.import_module("only_here").model, n_jobs=2)
        with (
            joblib.parallel_config(backend="dask"),
            pytest.raises(ImportError, match="Install 'only_here'"),
        ):
            explainer.explain(X)
