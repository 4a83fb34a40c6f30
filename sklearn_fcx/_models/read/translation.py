"""Restate a library's trees over the candidate matrix."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core.features import Feature
from ..._core.reading import LEAF, NODE, NUMBER, WORD, Reading, with_terms
from .columns import UNUSED, Columns
from .source import Source, SourceTree, Unreadable


def translate(
    source: Source, columns: Columns, features: Sequence[Feature], precision: type
) -> Reading:
    """The trees as a reading, in which all terms are zero."""
    sizes = [len(tree.column) for tree in source.trees]
    roots = np.cumsum([0, *sizes])[:-1]
    nodes = np.zeros(0, NODE)
    goes_left = np.zeros(0, np.uint64)
    leaves = np.zeros((0, 1))
    if source.trees:
        forest = _joined(source.trees, roots)
        nodes, goes_left = _Splits(forest, columns, features, precision).translate()
        leaves = np.ascontiguousarray(forest.value[forest.column < 0], float)
    reading = Reading(
        nodes=nodes,
        goes_left=goes_left,
        leaves=leaves,
        roots=roots.astype(np.int64),
        first_output=np.array([tree.first_output for tree in source.trees], np.int64),
        bias=source.bias.astype(float),
        terms=np.zeros((0, 0)),
        knots=np.zeros(0),
        term_start=np.zeros(0, np.int64),
        is_number=np.array([feature.is_number for feature in features]),
    )
    knots = [np.arange(max(len(feature.levels), 2), dtype=float) for feature in features]
    return with_terms(reading, knots, [np.zeros((1 + len(k), len(source.bias))) for k in knots])


def _joined(trees: list[SourceTree], roots: np.ndarray) -> SourceTree:
    """All the nodes in one set of arrays."""
    placed = list(zip(trees, roots.tolist(), strict=True))
    return SourceTree(
        column=np.concatenate([tree.column for tree in trees]),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        left=np.concatenate([tree.left.astype(int) + root for tree, root in placed]),
        right=np.concatenate([tree.right.astype(int) + root for tree, root in placed]),
        missing_left=np.concatenate([tree.missing_left for tree in trees]),
        value=np.vstack([tree.value for tree in trees]),
        categories={at + root: c for tree, root in placed for at, c in tree.categories.items()},
        zero_is_missing=frozenset(
            at + root for tree, root in placed for at in tree.zero_is_missing
        ),
    )


class _Splits:
    """Turns each test of an input into a test of the feature behind it."""

    def __init__(
        self, forest: SourceTree, columns: Columns, features: Sequence[Feature], precision: type
    ) -> None:
        self._forest = forest
        self._columns = columns
        self._features = features
        self._precision = precision
        self._nodes = np.zeros(len(forest.column), NODE)
        self._words: list[int] = []

    def translate(self) -> tuple[np.ndarray, np.ndarray]:
        forest = self._forest
        nodes = self._nodes
        is_leaf = forest.column < 0
        owner = np.where(is_leaf, UNUSED, self._columns.owner[forest.column.clip(0)])
        nodes["feature"] = np.where(is_leaf, LEAF, owner.clip(0))
        nodes["left"] = np.where(is_leaf, np.cumsum(is_leaf) - 1, forest.left)
        nodes["right"] = forest.right
        nodes["levels"] = NUMBER

        is_number = np.array([feature.is_number for feature in self._features])
        on_number = (owner != UNUSED) & is_number[owner]
        self._translate_numbers(np.flatnonzero(on_number))
        # Many nodes make the same test, which is then worked out once.
        known: dict[tuple, np.void] = {}
        for at in np.flatnonzero(~is_leaf & ~on_number).tolist():
            test = (forest.column[at], forest.threshold[at], forest.missing_left[at])
            key = (*test, forest.categories.get(at))
            if key not in known:
                self._translate_levels(at)
                known[key] = nodes[at]
            for name in ("threshold", "levels", "missing_left"):
                nodes[name][at] = known[key][name]
        return nodes, np.array(self._words, np.uint64)

    def _goes_left(self, inputs: np.ndarray, at: np.ndarray | int) -> np.ndarray:
        forest = self._forest
        if isinstance(at, int) and at in forest.categories:
            passes = np.isin(inputs, forest.categories[at])
        else:
            passes = inputs.astype(self._precision) <= forest.threshold[at]
        is_missing = np.isnan(inputs)
        if isinstance(at, int) and at in forest.zero_is_missing:
            is_missing |= inputs == 0
        return np.where(is_missing, forest.missing_left[at], passes)

    def _missing_input(self, column: int) -> float:
        missing = self._columns.responses[self._columns.owner[column]].missing
        return np.nan if missing is None else missing[self._columns.place[column]]

    def _translate_numbers(self, at: np.ndarray) -> None:
        forest = self._forest
        nodes = self._nodes
        for node in forest.categories.keys() & set(at.tolist()):
            name = self._features[nodes["feature"][node]].name
            raise Unreadable(f"it splits {name!r} by category; name it in categorical_features")
        if not len(at):
            return
        tests = np.column_stack([forest.column[at], forest.threshold[at]])
        tests, test_of = np.unique(tests, axis=0, return_inverse=True)
        cuts = self._columns.raw_cuts(tests[:, 0].astype(int), tests[:, 1], self._precision)
        nodes["threshold"][at] = cuts[test_of.ravel()]

        used, column_of = np.unique(forest.column[at], return_inverse=True)
        missing = np.array([self._missing_input(column) for column in used])[column_of]
        falls = ~np.array([self._columns.rises(column) for column in used])[column_of]
        nodes["missing_left"][at] = self._goes_left(missing, at) != falls
        nodes["left"][at[falls]] = forest.right[at[falls]]
        nodes["right"][at[falls]] = forest.left[at[falls]]

    def _translate_levels(self, at: int) -> None:
        column = self._forest.column[at]
        j = self._columns.owner[column]
        if j == UNUSED:  # so every row goes the same way
            is_left = self._goes_left(self._columns.base_inputs[[column]], at)[0]
            j = 0
            levels_left = np.full(len(self._features[0].levels), is_left)
            self._nodes["threshold"][at] = np.inf if is_left else -np.inf
            self._nodes["missing_left"][at] = is_left
        else:
            inputs = self._columns.responses[j].inputs[:, self._columns.place[column]]
            levels_left = self._goes_left(inputs, at)
            missing = np.array([self._missing_input(column)])
            self._nodes["missing_left"][at] = self._goes_left(missing, at)[0]
        if not self._features[j].is_number:
            bits = np.zeros((len(self._features[j].levels) // WORD + 1) * WORD, bool)
            bits[: len(levels_left)] = levels_left
            self._nodes["levels"][at] = len(self._words)
            self._words += np.packbits(bits, bitorder="little").view("<u8").tolist()
