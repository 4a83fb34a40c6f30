"""What a reader returns: a final estimator as its library has it, over its own input columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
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


def as_numbers(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


@dataclass(frozen=True, kw_only=True)
class Source:
    bias: np.ndarray  # (n_outputs,)
    link: Link
    trees: list[SourceTree] = field(default_factory=list)
    weights: np.ndarray | None = None  # (n_columns, n_outputs)
    inputs: Callable[[Any], np.ndarray] = as_numbers  # of what the earlier steps gave
    precision: type = np.float64  # inputs are rounded to this before they meet a threshold
    sum_precision: type = np.float64  # the leaves are added up in this
    takes_omitted_for_missing: bool = False  # the zeros that a sparse matrix does not store

    def used_columns(self) -> np.ndarray:
        """The inputs that some split tests, or that have a weight."""
        if self.weights is not None:
            return np.flatnonzero(self.weights.any(1))
        tested = np.concatenate([tree.column for tree in self.trees])
        return np.unique(tested[tested >= 0])


@dataclass(frozen=True)
class Link:
    """Turns raw scores into the model's own scores. With the defaults, it changes nothing."""

    scores: Callable[[np.ndarray], np.ndarray] = np.asarray
    # For a single output, the raw score at which the last score takes a given value.
    raw_of: Callable[[np.ndarray], np.ndarray] = np.asarray
    is_softmax: bool = False
    loses_exact_ties: bool = False  # a tie of two classes is exact, and goes to the first
    n_votes: int = 0  # the number of trees, if it gives the shares of a forest's votes


def _logistic(raw: np.ndarray) -> np.ndarray:
    """A sigmoid for one output, and a softmax for several."""
    return expit(np.hstack([-raw, raw])) if raw.shape[1] == 1 else softmax(raw, axis=1)


def _logit(score: np.ndarray) -> np.ndarray:
    return logit(np.clip(score, 0, 1))


def _shares(raw: np.ndarray) -> np.ndarray:
    """Raw scores that are probabilities. One output is that of the second of two classes."""
    return np.hstack([1 - raw, raw]) if raw.shape[1] == 1 else raw


def _votes(n_trees: int, raw: np.ndarray) -> np.ndarray:
    """A forest adds whole votes without error, so their shares can be given to the last bit."""
    votes = _shares(raw) * n_trees
    whole = np.rint(votes)
    return np.where(np.abs(votes - whole) < _VOTE_ROUNDING, whole, votes) / n_trees


def _decision(raw: np.ndarray) -> np.ndarray:
    """A decision function. One output is the lead of the second of two classes."""
    return np.hstack([-raw / 2, raw / 2]) if raw.shape[1] == 1 else raw


def _log(score: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(score, 0))


IDENTITY = Link()
LOGISTIC = Link(_logistic, _logit, is_softmax=True)
SHARES = Link(_shares)
DECISION = Link(_decision, partial(np.multiply, 2))
EXPONENTIAL = Link(np.exp, _log)


def votes_of(n_trees: int) -> Link:
    """The link of a forest in which a pure leaf is one whole vote."""
    return Link(partial(_votes, n_trees), loses_exact_ties=True, n_votes=n_trees)


def type_name(estimator: Any) -> str:
    return f"{type(estimator).__module__.split('.')[0]}.{type(estimator).__name__}"
