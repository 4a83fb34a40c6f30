"""What makes a further option really different from the earlier ones."""

from __future__ import annotations

import numpy as np

from .._core.features import changed_cells
from .problem import Answers, Predicate, Problem


def differs_from(problem: Problem, earlier: list[Answers], strictly: bool) -> Predicate:
    """An option must spare some change of each earlier one.

    Strictly, it leaves that feature alone. Otherwise another level, the other direction, or at
    most half the amount will do. Dropping a change never makes an option fail this test.
    """
    limits, tables = problem.rules.limits, []
    for answers in earlier:
        table = problem.origin.copy()
        table[answers.rows] = answers.values
        tables.append((table, changed_cells(table, problem.origin) & limits.free))

    def admit(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        origin, ok = problem.origin[rows], np.ones(len(rows), bool)
        untouched = ~changed_cells(values, origin)
        for table, changed in tables:
            spared = untouched
            if not strictly:
                theirs = table[rows] - origin
                halved = (values - origin) * np.sign(theirs) <= np.abs(theirs) / 2
                spared = untouched | np.where(limits.is_number, halved, values != table[rows])
            ok &= (spared & changed[rows]).any(1) | ~changed.any(1)[rows]
        return ok

    return admit
