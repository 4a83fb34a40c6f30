import json
import shutil

import numpy as np
import pytest
import torch

from sklearn_fcx import FCXPreprocessor, compat, datasets
from sklearn_fcx.compat import _classifier
from sklearn_fcx.nn import FCX_VAE
from tests.helpers import ROOT, grid, make_acs, make_law, shared_file


def splits(name, folder):
    return [np.load(folder / f"{name}-{split}-set.npy") for split in ("train", "val", "test")]


@pytest.mark.parametrize("name", ["adult", "census", "law", "folktables_adult"])
def test_prepare_and_train_from_an_empty_folder(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_classifier, "_STEPS", 300)
    make_law().to_csv(tmp_path / "bar_pass_prediction.csv")
    make_acs().to_csv(tmp_path / "acs_income.csv.gz")
    compat.prepare_datasets(name, tmp_path)
    train, val, test = splits(name, tmp_path)
    n_rows, width = len(train) + len(val) + len(test), train.shape[1] - 1
    assert len(val) == len(test) == n_rows // 10
    if name in ("adult", "census"):
        assert (n_rows, width) == {"adult": (15691, 29), "census": (199523, 164)}[name]
    np.save(tmp_path / f"{name}-train-set.npy", train[:300])

    models = tmp_path / "models"
    classifier = compat.train_blackbox(name, tmp_path, models)
    rows = torch.tensor(train[:300]).float()
    assert (classifier(rows[:, :-1]).argmax(1) == rows[:, -1]).float().mean() > 0.85
    compat.train_unary_fcx_vae(name, tmp_path, models, 128, 1, 29, 192, 0.764)
    compat.train_binary_fcx_vae(name, tmp_path, models, epochs=1)
    assert capsys.readouterr().out.count("epoch 1: loss") == 2
    vae = FCX_VAE(
        width, 10 if name in ("adult", "law") else 30, compat.load_preprocessor(name, tmp_path)
    )
    for rule in ("unary", "binary"):
        vae.load_state_dict(torch.load(models / f"{name}-{rule}-fcx-vae.pth", weights_only=True))


def test_the_split_is_seeded_and_ranges_are_taken_before_the_filter(tmp_path):
    for folder, seed in (("a", 0), ("b", 0), ("c", 1)):
        compat.prepare_datasets("adult", tmp_path / folder, random_state=seed)
    a, b, c = (splits("adult", tmp_path / folder)[0] for folder in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    ranges, mads = (
        json.loads((tmp_path / f"a/adult-{n}.json").read_text())
        for n in ("normalise_weights", "mad")
    )
    assert (ranges, mads) == ({"0": [17, 90], "1": [1, 99]}, {"age": 10, "hours_per_week": 3})


def test_the_real_law_table_has_the_published_shape(tmp_path):
    shutil.copy(shared_file("bar_pass_prediction.csv.xz"), tmp_path)
    compat.prepare_datasets("law", tmp_path)
    assert np.vstack(splits("law", tmp_path)).shape == (20512, 21 + 1)


def test_a_layout_of_format_1_still_opens():
    d = compat.load_preprocessor("adult", ROOT / "tests" / "fixtures")
    X = datasets.load_adult().data
    expected = FCXPreprocessor(immutable_features=["race", "gender"]).fit_transform(X)
    np.testing.assert_array_equal(d.transform(X), expected)


def test_each_missing_step_names_the_call_to_make(tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'adult'"):
        compat.prepare_datasets("Adult", tmp_path)
    with pytest.raises(FileNotFoundError, match=r"bar_pass_prediction\.csv"):
        compat.prepare_datasets("law", tmp_path)
    with pytest.raises(FileNotFoundError, match="Run prepare_datasets"):
        compat.train_unary_fcx_vae("adult", tmp_path, tmp_path)
    compat.prepare_datasets("adult", tmp_path)
    with pytest.raises(FileNotFoundError, match="Run train_blackbox"):
        compat.train_unary_fcx_vae("adult", tmp_path, tmp_path)
    for content, message in (("{", "damaged"), ('{"version": 2}', "Upgrade")):
        (tmp_path / "adult-layout.json").write_text(content)
        with pytest.raises(ValueError, match=message):
            compat.load_preprocessor("adult", tmp_path)


@pytest.fixture
def small():
    """Only a fall in `years` pleases the classifier."""
    X = grid(other=range(8), years=range(8), sex=["f", "m"])
    d = FCXPreprocessor(immutable_features=["sex"]).fit(X)
    classifier = torch.nn.Linear(4, 2)
    weight = torch.tensor([[0.0, 0, 0, 0], [0, -6, 0, 0]])
    classifier.load_state_dict({"weight": weight, "bias": torch.zeros(2)})
    return d, torch.tensor(d.transform(X)).float(), classifier


def test_compute_loss_equals_a_sum_worked_out_on_paper(small):
    d, _, classifier = small
    x, draw = torch.tensor([[0.5, 0.5, 1, 0]]), torch.tensor([[0.7, 0.0, 1, 0]])
    out = {
        "em": torch.ones(1, 2),
        "ev": torch.ones(1, 2),
        "z": [torch.zeros(1, 2)],
        "x_pred": [draw],
    }
    ranges = {"0": (0, 10), 1: (0, 2)}
    loss = compat.compute_loss(
        FCX_VAE(4, 2, d), out, x, torch.ones(1), ranges, 20, 0.3, None, classifier
    )
    assert loss.item() == pytest.approx(0.5 + (2 + 1) + 20 * 0.3 + 0.35)


def test_the_constraint_finds_its_column_by_name_and_holds_it_up(small):
    d, x, classifier = small
    rows, falls = torch.cat([x, torch.zeros(len(x), 1)], 1).numpy(), []
    for weight in (0, 500):
        vae = FCX_VAE(4, 2, d, mc_samples=3, generator=torch.Generator().manual_seed(0))
        arguments = vae, rows, torch.optim.Adam(vae.parameters(), 0.05), {}, 30, weight, 0.5
        losses = [
            compat.train_constraint_loss(*arguments, pred_model=classifier, feature="years")
            for _ in range(25)
        ]
        assert losses[-1] < losses[0]
        falls.append((x - vae(x, torch.ones(len(x)))["x_pred"][0])[:, 1].relu().mean())
    assert falls[1] < falls[0] / 3
    assert classifier.weight.grad is None
    with pytest.raises(ValueError, match="unknown feature 'age'"):
        compat.train_constraint_loss(*arguments, pred_model=classifier)


def test_the_authors_classifier_checkpoints_load(tmp_path):
    ours = compat.BlackBox(4)
    theirs = {k.replace("layers", "predict_net"): v for k, v in ours.state_dict().items()}
    torch.save(theirs, tmp_path / "adult.pth")
    loaded = _classifier.load_blackbox("adult", tmp_path, 4)
    assert torch.equal(loaded(torch.ones(2, 4)), ours(torch.ones(2, 4)))


def test_the_classifier_has_default_folders_and_epochs(tmp_path, monkeypatch):
    for folder in ("data", "notebooks"):
        (tmp_path / folder).mkdir()
    make_law().to_csv(tmp_path / "data" / "bar_pass_prediction.csv")
    monkeypatch.chdir(tmp_path / "notebooks")
    compat.prepare_datasets("law")
    short, longer = (compat.train_blackbox("law", epochs=n).layers[0].weight for n in (1, 3))
    assert not torch.equal(short, longer)
    assert (tmp_path / "models" / "law.pth").is_file()


def test_compute_loss_takes_a_function_and_the_mutable_columns_alone(small):
    d, x, classifier = small
    vae = FCX_VAE(4, 2, d, mc_samples=2)
    goal = torch.ones(len(x))
    out = vae(x, goal)
    links = np.zeros((4, 4))
    links[0, 1] = 1
    whole = compat.compute_loss(vae, out, x, goal, {}, 20, 0.3, links, classifier)
    out["x_pred"] = [draw[:, :2] for draw in out["x_pred"]]
    part = compat.compute_loss(vae, out, x, goal, {}, 20, 0.3, links[:2, :2], classifier.forward)
    assert part.item() == pytest.approx(whole.item())
