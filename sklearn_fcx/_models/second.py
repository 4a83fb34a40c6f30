"""A further fitted model that takes part in the decision, and its reading as branches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.branches import BRANCH
from .._core.reading import LEAF, NUMBER, WORD, Reading, knots_of, terms_of
from .._tables.forms import Form
from .._tables.table import Table
from .ask.asking import Model
from .ask.profiling import profile_model
from .fingerprint import fingerprint
from .read.read import ReadModel, with_reading

_MOST_BRANCHES = 200_000  # with more, a bound would take longer than it saves
_ENDLESS = 1e300
_INNER = (np.inf, -np.inf)  # what a branch adds that is no leaf

# What a branch tests: a feature's number, or whether its level is among those marked.
Operand = tuple[int, tuple[bool, ...] | None]


@dataclass(frozen=True)
class Branches:
    """The part of a reading that is no straight line, and what each of its operands is."""

    records: np.ndarray  # of BRANCH
    operands: list[Operand]


@dataclass(frozen=True)
class SecondModel:
    given: Any  # as the user passed it
    model: Model
    read: ReadModel | str  # or the reason why it cannot be read
    fingerprint: str | None

    @classmethod
    def of(
        cls, given: Any, target: Any, form: Form, sample: Table, labels: np.ndarray | None = None
    ) -> SecondModel:
        model = profile_model(given, form, sample, labels, target, np.random.default_rng(0))
        return cls(given, *with_reading(model, sample), fingerprint(model, sample.frame))

    def as_it_is(self, sample: Table) -> SecondModel:
        """Set up again, in case it has been fitted in place."""
        target = None if self.model.profile.classes else (None, None)
        labels = np.array(self.model.profile.classes, object) if target is None else None
        return SecondModel.of(self.given, target, self.model.profile.form, sample, labels)

    @cached_property
    def branches(self) -> Branches | None:
        """None unless the model is read, has one raw score, and is small enough."""
        if not isinstance(self.read, ReadModel) or len(self.read.reading.bias) > 1:
            return None
        reading = self.read.reading
        records: list[list[Any]] = []
        operands: dict[Operand, int] = {}
        for root in reading.roots.tolist():
            _add_tree(self.read, root, records, operands)
            if len(records) > _MOST_BRANCHES:
                return None
        for j in range(0 if len(reading.roots) else len(reading.is_number)):
            if not is_straight(reading, j):
                _add_pieces(reading, j, records, operands)
        return Branches(np.array(list(map(tuple, records)), BRANCH), list(operands))


def is_straight(reading: Reading, j: int) -> bool:
    """Whether a feature's term is a line, or a table by level."""
    return not reading.is_number[j] or len(knots_of(reading, j)) == 2


def _add_tree(
    read: ReadModel, root: int, records: list[list[Any]], operands: dict[Operand, int]
) -> None:
    """Append a tree's branches. The stack holds nodes to enter, and branches to close."""
    reading = read.reading
    start = len(records)
    records.append([0.0, 0.0, *_INNER, 0, 0, False])
    stack: list[Any] = [start, (root, -np.inf, np.inf, operands.setdefault((0, None), 0), True)]
    while stack:
        entry = stack.pop()
        if isinstance(entry, int):
            records[entry][5] = len(records)
            continue
        at, above, up_to, operand, takes_missing = entry
        threshold, feature, left, right, levels, missing_left = reading.nodes[at].item()
        adds = _INNER
        if feature == LEAF:
            value, slack = reading.leaves[left, 0], read.leaf_slack[left]
            adds = (value - slack, value + slack)
        stack.append(len(records))
        records.append([above, up_to, *adds, operand, 0, takes_missing])
        if feature != LEAF:
            goes_right = None if levels == NUMBER else _goes_right(reading, feature, levels)
            tested = operands.setdefault((feature, goes_right), len(operands))
            cut = threshold if levels == NUMBER else 0.5
            stack.append((right, cut, np.inf, tested, not missing_left))
            stack.append((left, -np.inf, cut, tested, missing_left))


def _goes_right(reading: Reading, j: int, first_word: int) -> tuple[bool, ...]:
    codes = range(len(knots_of(reading, j)))
    words = reading.goes_left[first_word:]
    return tuple(not int(words[code // WORD]) >> code % WORD & 1 for code in codes)


def _add_pieces(
    reading: Reading, j: int, records: list[list[Any]], operands: dict[Operand, int]
) -> None:
    """Append a number's term as one tree, with a leaf between every two knots."""
    knots = knots_of(reading, j)
    missing, *values = terms_of(reading, j, np.r_[np.nan, knots])[:, 0]
    # Beyond its last knots, a term goes on as it went.
    values[0] += _ENDLESS * np.sign(values[0] - values[1])
    values[-1] += _ENDLESS * np.sign(values[-1] - values[-2])
    ends = np.r_[-np.inf, knots[1:-1], np.inf]
    operand = operands.setdefault((j, None), len(operands))
    start = len(records)
    records.append([0.0, 0.0, *_INNER, 0, start + len(knots) + 1, False])
    records.append([np.inf, -np.inf, missing, missing, operand, start + 2, True])
    for k in range(len(knots) - 1):
        adds = sorted(values[k : k + 2])
        records.append([ends[k], ends[k + 1], *adds, operand, len(records) + 1, False])
