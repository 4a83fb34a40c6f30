"""What a reader returns: a final estimator as its library has it, over its own input columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

_VOTE_ROUNDING = 1e-9


class Unreadable(Exception):
    """A model cannot be read. The message completes the words "The model cannot be read: "."""


@dataclass(frozen=True, kw_only=True)
class SourceTree:
    """Arrays by node. An input goes left if it is at most `threshold`, or is a listed category."""

    column: np.ndarray  # negative for a leaf
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray  # (n_nodes, width)
    first_output: int = 0
    categories: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by node
    zero_is_missing: frozenset[int] = frozenset()  # the nodes that take a level's 0 for missing


class NodeLists:
    """Collects a tree that comes as nested dicts."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.categories: dict[int, tuple[int, ...]] = {}

    def add(self, **fields: Any) -> int:
        blank = {"column": -1, "threshold": 0.0, "left": 0, "right": 0, "missing_left": False}
        self.nodes.append(blank | fields)
        return len(self.nodes) - 1

    def tree(self, width: int, first_output: int = 0) -> SourceTree:
        names = ("column", "threshold", "left", "right", "missing_left")
        arrays = {name: np.array([node[name] for node in self.nodes]) for name in names}
        value = np.array([node.get("value", [0.0] * width) for node in self.nodes], float)
        return SourceTree(
            column=arrays["column"],
            threshold=arrays["threshold"],
            left=arrays["left"],
            right=arrays["right"],
            missing_left=arrays["missing_left"],
            value=value,
            first_output=first_output,
            categories=self.categories,
        )


@dataclass(frozen=True, kw_only=True)
class Source:
    bias: np.ndarray  # (n_outputs,)
    link: Link
    trees: list[SourceTree] = field(default_factory=list)
    weights: np.ndarray | None = None  # (n_columns, n_outputs)

    def used_columns(self) -> np.ndarray:
        """The inputs that some split tests, or that have a weight."""
        if self.weights is not None:
            return np.flatnonzero(self.weights.any(1))
        tested = np.concatenate([tree.column for tree in self.trees])
        return np.unique(tested[tested >= 0])


class Reader:
    """Reads one family of models. It takes only the exact types in `types`, and no subclass."""

    types: tuple[str, ...] = ()  # as "library.Class"
    precision: type = np.float64  # inputs are rounded to this before they meet a threshold
    sum_precision: type = np.float64  # the leaves are added up in this

    def read(self, estimator: Any) -> Source:
        raise NotImplementedError

    def inputs(self, estimator: Any, X: Any) -> np.ndarray:
        """What the earlier steps gave, as the numbers that `Source` refers to."""
        return np.asarray(X.toarray() if sparse.issparse(X) else X, float)

    def takes_zero_for_missing(self, X: Any) -> bool:
        """Whether trees send a 0 in such inputs the way of a missing value."""
        return False


class Link:
    """Turns raw scores into the model's own scores. This base class changes nothing."""

    is_softmax = False
    loses_exact_ties = False  # a tie of two classes is exact, and goes to the first

    def scores(self, raw: np.ndarray) -> np.ndarray:
        return raw

    def raw_of(self, score: np.ndarray) -> np.ndarray:
        """For a single output, the raw score at which the last score takes this value."""
        return score


class Logistic(Link):
    """A sigmoid for one output, and a softmax for several."""

    is_softmax = True

    def scores(self, raw: np.ndarray) -> np.ndarray:
        return expit(np.hstack([-raw, raw])) if raw.shape[1] == 1 else softmax(raw, axis=1)

    def raw_of(self, score: np.ndarray) -> np.ndarray:
        return logit(np.clip(score, 0, 1))


class Shares(Link):
    """Raw scores that are probabilities. One output is that of the second of two classes."""

    def scores(self, raw: np.ndarray) -> np.ndarray:
        return np.hstack([1 - raw, raw]) if raw.shape[1] == 1 else raw


@dataclass(frozen=True)
class Votes(Shares):
    """The shares of a forest, in which a pure leaf is one whole vote.

    The forest adds whole votes without error, so their shares can be given to the last bit.
    """

    n_trees: int
    loses_exact_ties = True

    def scores(self, raw: np.ndarray) -> np.ndarray:
        votes = super().scores(raw) * self.n_trees
        whole = np.rint(votes)
        return np.where(np.abs(votes - whole) < _VOTE_ROUNDING, whole, votes) / self.n_trees

    def is_whole(self, leaves: np.ndarray) -> np.ndarray:
        return np.isin(leaves, (0, 1 / self.n_trees))


class Decision(Link):
    """A decision function. One output is the lead of the second of two classes."""

    def scores(self, raw: np.ndarray) -> np.ndarray:
        return np.hstack([-raw / 2, raw / 2]) if raw.shape[1] == 1 else raw

    def raw_of(self, score: np.ndarray) -> np.ndarray:
        return 2 * score


class Exponential(Link):
    def scores(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(raw)

    def raw_of(self, score: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(score, 0))


def type_name(estimator: Any) -> str:
    return f"{type(estimator).__module__.split('.')[0]}.{type(estimator).__name__}"
