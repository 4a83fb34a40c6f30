"""Notice parameters that were changed after `fit`, and that only a new `fit` can apply."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import joblib
from sklearn.exceptions import NotFittedError

from ._messages import warn
from ._parameters import DEFINING, TRAINING


@dataclass(frozen=True)
class FittedWith:
    """The parameters as they stood at `fit`."""

    params: dict[str, Any]
    model: Any  # the one explained, which `fit` may have been given in place of `blackbox`

    @classmethod
    def of(cls, estimator: Any, model: Any) -> FittedWith:
        names = ("blackbox", *DEFINING, *TRAINING)
        return cls({name: getattr(estimator, name) for name in names}, model)

    def check(self, estimator: Any) -> None:
        """Raise if answers would be wrong for the present parameters, and warn if only stale."""
        defining = self._changed(estimator, DEFINING)
        known_models = (self.params["blackbox"], self.model, None)
        if not any(_is_same_model(estimator.blackbox, model) for model in known_models):
            defining.insert(0, "blackbox")
        if defining:
            raise NotFittedError(
                f"{', '.join(defining)} changed after fit, and that needs a refit. Call fit again."
            )
        if training := self._changed(estimator, TRAINING):
            warn(
                f"{', '.join(training)} changed after fit, and that needs a refit to take effect. "
                "Call fit again."
            )

    def _changed(self, estimator: Any, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if not _is_same(getattr(estimator, name), self.params[name])]


def _is_same(a: Any, b: Any) -> bool:
    # Comparing hashes serves nested lists, arrays and frames alike.
    return a is b or joblib.hash(a) == joblib.hash(b)


def _is_same_model(a: Any, b: Any) -> bool:
    # Each mention of a bound method makes a new object.
    return a is b or (hasattr(a, "__self__") and a == b)
