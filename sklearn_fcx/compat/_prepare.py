"""Prepared data sets: encoded splits, and the layout that explains them."""

from __future__ import annotations

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets
from .._storage.codec import decode, encode
from .._storage.files import write_atomically
from .._tables.forms import Form
from .._tables.schema import Schema, learn_schema
from ..datasets._base import with_published_filter
from ..preprocessing import FCXPreprocessor
from ._recipes import recipe_for

Folder = str | os.PathLike[str]
LAYOUT_VERSION = 1
_RAW_FILES = {"law": "bar_pass_prediction.csv", "folktables_adult": "acs_income.csv"}


def prepare_datasets(
    dataset_name: str, base_dir: Folder = "../data/", *, random_state: int = 0
) -> None:
    """Encode a data set, split it 80/10/10, and write it to ``base_dir``.

    The files are ``<name>-train-set.npy``, ``-val-set.npy`` and ``-test-set.npy`` (label last);
    ``-normalise_weights.json`` (the range of each numeric column, by position); ``-mad.json``
    (by name); and ``-layout.json``, for :func:`load_preprocessor`. Ranges and MADs are taken
    before the authors' row filter, which applies to adult and folktables_adult.

    Parameters
    ----------
    dataset_name : {"adult", "census", "law", "folktables_adult"}
        For law, ``base_dir`` must hold ``bar_pass_prediction.csv``; for folktables_adult,
        ``acs_income.csv``. Either may be compressed, as ``.csv.gz``, ``.csv.xz`` or ``.csv.zip``.
    base_dir : str or path, default="../data/"
        Created if need be.
    random_state : int, default=0
        Seeds the split.
    """
    bunch = _load(dataset_name, Path(base_dir))
    X = bunch.data
    y = bunch.target
    immutable = list(bunch.constraints[0].features)
    schema = learn_schema(X, ordinal=bunch.ordinal_features)
    d = _preprocessor(schema, immutable)
    if dataset_name.endswith("adult"):
        X, y = with_published_filter(X, y)
    rows = np.random.default_rng(random_state).permutation(np.column_stack([d.transform(X), y]))
    tenth = len(rows) // 10
    names = d.get_feature_names_out().tolist()
    splits = dict(zip(("test", "val", "train"), np.split(rows, [tenth, 2 * tenth]), strict=True))
    documents = {
        "normalise_weights": {
            names.index(n): [d.data_min_[n], d.data_max_[n]] for n in d.mad_.index
        },
        "mad": d.mad_.to_dict(),
        "layout": {
            "version": LAYOUT_VERSION,
            "columns": names,
            "immutable": immutable,
            "schema": encode(schema),
        },
    }
    Path(base_dir).mkdir(parents=True, exist_ok=True)
    for split, array in splits.items():
        np.save(buffer := io.BytesIO(), array)
        write_atomically(Path(base_dir, f"{dataset_name}-{split}-set.npy"), buffer.getvalue())
    for name, document in documents.items():
        write_atomically(
            Path(base_dir, f"{dataset_name}-{name}.json"), json.dumps(document).encode()
        )


def load_preprocessor(dataset_name: str, base_dir: Folder = "../data/") -> FCXPreprocessor:
    """The fitted preprocessor of a prepared data set: the ``d`` that ``FCX_VAE`` takes.

    Parameters
    ----------
    dataset_name : str
        As given to :func:`prepare_datasets`.
    base_dir : str or path, default="../data/"
        Likewise.

    Returns
    -------
    FCXPreprocessor
    """
    path = prepared_file(dataset_name, base_dir, "layout.json")
    try:
        layout = json.loads(path.read_bytes())
        if layout["version"] <= LAYOUT_VERSION:
            return _preprocessor(decode(layout["schema"]), layout["immutable"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}). Run prepare_datasets again.") from None
    raise ValueError(
        f"{path} has the newer format version {layout['version']}. Upgrade sklearn_fcx."
    )


def prepared_file(dataset_name: str, base_dir: Folder, suffix: str) -> Path:
    recipe_for(dataset_name)
    path = Path(base_dir, f"{dataset_name}-{suffix}")
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no file {path}. Run prepare_datasets({dataset_name!r}, {str(base_dir)!r})."
        )
    return path


def _preprocessor(schema: Schema, immutable: list[str]) -> FCXPreprocessor:
    return FCXPreprocessor(immutable_features=immutable)._adopt(schema, Form("pandas"))


def _load(dataset_name: str, folder: Path) -> Any:
    recipe_for(dataset_name)
    loader = getattr(datasets, f"load_{dataset_name}")
    if dataset_name not in _RAW_FILES:
        return loader()
    paths = [folder / (_RAW_FILES[dataset_name] + end) for end in ("", ".gz", ".xz", ".zip")]
    return loader(next(filter(Path.is_file, paths), paths[0]))
