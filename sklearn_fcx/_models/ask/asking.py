"""Ask a model about frames, whatever its kind."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from ..._messages import brief_error
from ..._tables.dtypes import for_model
from ..._tables.forms import as_frame_if_named
from ..._tables.schema import Schema
from .adapters import NOT_FITTED, is_from, is_torch_wrapper, transformers_of
from .outputs import ModelProfile, Output, label_positions


@dataclass(frozen=True)
class Model:
    """The user's model behind two calls: `scores` and `labels`."""

    estimator: Any  # or a function; see `adapt`
    profile: ModelProfile
    schema: Schema
    own_names: tuple[str, ...] | None = None  # if its column names are not X's; () for none
    runs_steps_once: bool = False  # only for a Pipeline that was read, so whose parts are known

    @cached_property
    def output(self) -> Output:
        return self.profile.output

    @cached_property
    def has_own_predict(self) -> bool:
        """Whether labels come from a call of their own, rather than from the scores."""
        is_classifier = bool(self.profile.classes) and not self.output.is_label
        return is_classifier and hasattr(self.estimator, "predict")

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """(n_rows, n_classes): the model's scores, or (n_rows, 1) predictions of a regressor."""
        return self._as_scores(self.call(self.output.method, frame))

    def scores_and_labels(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """`scores` and `labels`. Where it is safe, a Pipeline's slow steps run once for both."""
        if not self.runs_steps_once:
            return self.scores(frame), self.labels(frame)
        inputs = self.as_input(for_model(self.schema, frame))
        for step in transformers_of(self.estimator.steps[:-1]):
            inputs = step.transform(inputs)
        final = self.estimator.steps[-1][1]
        scores = self._as_scores(getattr(final, self.output.method)(inputs))
        return scores, label_positions(final.predict(inputs), self.profile.classes)

    def _as_scores(self, result: np.ndarray) -> np.ndarray:
        scores = self.output.scores(result)
        n_classes = len(self.profile.classes)
        if n_classes and scores.shape[1] != n_classes:
            raise ValueError(
                f"The model returned {scores.shape[1]} scores a row for {n_classes} classes. "
                "It must return one for each class."
            )
        return scores

    def labels(self, frame: pd.DataFrame) -> np.ndarray:
        """What the model predicts, as positions in its classes."""
        if not self.has_own_predict:
            return self.scores(frame).argmax(1)
        return label_positions(self.call("predict", frame), self.profile.classes)

    def call(self, method: str, frame: pd.DataFrame) -> np.ndarray:
        """What a method of the model, or the model itself if it is a function, returns."""
        result = self._result_of(method, frame)
        if isinstance(result, pd.DataFrame) and method == "predict_proba":
            result = _in_order_of(self.profile.classes, result)
        # A copy, as a model may write its next answer into the same array.
        result = np.array(result.detach().cpu() if is_from(result, "torch") else result)
        if result.ndim not in (1, 2) or len(result) != len(frame) or not result.size:
            raise ValueError(
                f"The model returned the shape {result.shape} for {len(frame)} rows. "
                "It must return (n_rows,) or (n_rows, n_classes), for a single output."
            )
        return result

    def output_names(self, method: str, frame: pd.DataFrame) -> tuple[Any, ...]:
        """The names of the columns that a method returns, if they have any."""
        columns = getattr(self._result_of(method, frame), "columns", pd.RangeIndex(0))
        return () if isinstance(columns, pd.RangeIndex) else tuple(columns.tolist())

    def _result_of(self, method: str, frame: pd.DataFrame) -> Any:
        try:
            return as_frame_if_named(self._call_in_a_dtype_that_it_takes(method, frame))
        except NotFittedError as error:
            raise NotFittedError(NOT_FITTED) from error
        except Exception as error:
            raise RuntimeError(
                f"The model raised {brief_error(error)}\nIt was given {len(frame)} rows in the "
                "form of X. If it needs them encoded, pass the whole Pipeline; if it needs other "
                "arguments, pass a function of the rows that calls it."
            ) from error

    def as_input(self, frame: pd.DataFrame) -> Any:
        """Rows in the form that the model takes, and a copy, as it may write to them."""
        if self.own_names == ():
            return frame.to_numpy(copy=True)
        if self.own_names is not None:
            return frame.copy().set_axis(list(self.own_names), axis=1)
        return self.profile.form.restore(frame.copy())

    def _call_in_a_dtype_that_it_takes(self, method: str, frame: pd.DataFrame) -> Any:
        if is_torch_wrapper(self.estimator) and method == "predict":
            method = "_outputs"
        function = getattr(self.estimator, method, self.estimator)
        as_returned = for_model(self.schema, frame)
        try:
            return function(self.as_input(as_returned))
        except Exception:
            # A float32 network refuses float64, though it has one clear answer for it.
            as_trained = for_model(self.schema, frame, insist=True)
            if as_trained.dtypes.equals(as_returned.dtypes):
                raise
        return function(self.as_input(as_trained))


def _in_order_of(classes: tuple[Any, ...], probabilities: pd.DataFrame) -> Any:
    """Columns that are named after the classes, in the order of the classes."""
    names = list(map(str, probabilities.columns))
    wanted = list(map(str, classes))
    if isinstance(probabilities.columns, pd.RangeIndex):
        return probabilities
    if sorted(names) == sorted(wanted):
        return probabilities.iloc[:, list(map(names.index, wanted))]
    # A single column is read as that of the second class.
    return 1 - probabilities if len(wanted) == 2 and names == wanted[:1] else probabilities
