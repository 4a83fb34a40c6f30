"""FCX's encoding as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from ._core.encoding import Encoding
from ._core.features import Feature
from ._tables.dtypes import conform, for_model
from ._tables.forms import Form, read_query, read_training, record_columns
from ._tables.numbers import storage_of
from ._tables.schema import Schema, learn_schema
from ._tables.selecting import column_names
from ._tables.table import read_matrix

__all__ = ["FCXPreprocessor"]


class FCXPreprocessor(TransformerMixin, BaseEstimator):
    """Scale numbers to [0, 1] and one-hot encode categories, reversibly.

    The output holds the mutable numbers, the mutable one-hot columns, and then the
    immutables in the same order. A missing number stays NaN. A missing or unseen level
    is all zeros, and inverts to missing. Dates and identifiers are left out, with a warning.

    Parameters
    ----------
    categorical_features : list of str or int, default=None
        Columns to treat as categorical, besides text, category and bool columns.
    immutable_features : list of str or int, default=None
        Columns to put last, where :class:`~sklearn_fcx.nn.FCX_VAE` leaves them alone.

    Attributes
    ----------
    mad_ : Series
        Median absolute deviation of each numeric feature. It may be 0.
    data_min_, data_max_ : Series
        Training range of each numeric feature.
    categories_ : dict of ndarray
        The levels of each categorical feature, in output order.
    n_features_in_ : int
        Number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if these are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXPreprocessor
    >>> X = pd.DataFrame({"job": ["cook", "clerk", "cook"], "age": [20, 30, 60]})
    >>> encoder = FCXPreprocessor().set_output(transform="pandas").fit(X)
    >>> encoder.transform(X)
        age  job_clerk  job_cook
    0  0.00        0.0       1.0
    1  0.25        1.0       0.0
    2  1.00        0.0       1.0
    >>> encoder.inverse_transform(encoder.transform(X)).equals(X)
    True
    """

    def __init__(self, categorical_features: Any = None, immutable_features: Any = None) -> None:
        self.categorical_features = categorical_features
        self.immutable_features = immutable_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the ranges, MADs and levels of ``X``.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        frame, form = read_training(X)
        return self._adopt(learn_schema(frame, self.categorical_features), form)

    def _adopt(self, schema: Schema, form: Form) -> Self:
        """Become fitted from a schema that is already known."""
        names = column_names(self.immutable_features, schema.columns, "immutable_features")
        immutable = {schema.locate(name, "immutable_features") for name in names}
        self._schema = schema
        self._form = form
        self._encoding = Encoding(schema.features, immutable)
        numbers = [f for f in schema.features if f.is_number]
        self.mad_ = pd.Series({f.name: f.mad for f in numbers}, dtype=float)
        self.data_min_ = pd.Series({f.name: f.minimum for f in numbers}, dtype=float)
        self.data_max_ = pd.Series({f.name: f.maximum for f in numbers}, dtype=float)
        self.categories_ = {
            f.name: np.array(f.levels, object) for f in schema.features if f.is_categorical
        }
        record_columns(self, schema.columns)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode rows.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            With the training columns.

        Returns
        -------
        ndarray of shape (n_samples, n_encoded)
            In float64.
        """
        check_is_fitted(self)
        frame, _ = read_query(self, X, self._schema.columns)
        values = read_matrix(self._schema, conform(self._schema, frame), typed=False)
        return self._encoding.encode(values)

    def inverse_transform(self, X: Any) -> Any:
        """Decode ``X`` into the kind of table, and the dtypes, that ``fit`` received.

        The largest entry of each one-hot block wins, and integer columns are rounded.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_encoded)
            Encoded rows.

        Returns
        -------
        DataFrame or array of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        encoded = check_array(X, dtype=float, ensure_all_finite="allow-nan", ensure_min_samples=0)
        if encoded.shape[1] != self._encoding.width:
            raise ValueError(
                f"X has {encoded.shape[1]} columns, and the encoding has {self._encoding.width}. "
                "Pass the output of transform."
            )
        frame = self._decode(encoded)
        return self._form.restore(frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame)

    def _decode(self, encoded: np.ndarray) -> pd.DataFrame:
        values = self._encoding.decode(encoded)
        schema = self._schema
        columns = {
            c: _decoded_column(feature, values[:, j], member, schema.dtypes[c])
            for j, feature in enumerate(schema.features)
            for member, c in enumerate(feature.columns)
        }
        frame = conform(schema, pd.DataFrame({c: columns[c] for c in sorted(columns)}))
        return for_model(schema, frame, insist=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns: ``feature`` for a number, ``feature_level`` for a level.

        Parameters
        ----------
        input_features : list of str, default=None
            The names of the input columns; those seen in ``fit`` by default.

        Returns
        -------
        ndarray of str
        """
        names_in = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = []
        for j in self._encoding.order:
            feature = self._schema.features[j]
            if feature.kind == "category":
                names += [f"{names_in[feature.columns[0]]}_{level}" for level in feature.levels]
            else:
                names += [names_in[c] for c in feature.columns]
            if feature.allows_none:
                names.append(f"{names_in[feature.columns[0]]}_none")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _decoded_column(feature: Feature, values: np.ndarray, member: int, dtype: Any) -> pd.Series:
    if feature.kind == "group":
        return pd.Series((values == member).astype(int))
    if not feature.is_number:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return pd.Series(
            pd.Index(feature.levels, dtype=object).array.take(codes, allow_fill=True), dtype=object
        )
    if storage_of(dtype).kind != "f":
        return pd.Series(np.rint(values))
    # Scaling there and back disturbs the last bits of values such as 0.1.
    rounded = np.round(values, feature.decimals)
    values = np.where(np.abs(rounded - values) < 1e-12 * feature.span, rounded, values)
    return pd.Series(values.astype(storage_of(dtype)))
