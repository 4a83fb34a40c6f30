"""A mixed-integer program, written one variable and one constraint at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

Sum = dict[int, float]  # a weight for each variable in it

_MOST_NODES = 2000  # unlike a bound on time, this gives the same result on any machine
_CLOSED_GAP = 1e-5
_SOLVED = 0
_INFEASIBLE = 2


@dataclass(frozen=True)
class Result:
    x: np.ndarray | None
    lower_bound: float  # infinite if there is no solution, and NaN if nothing is known
    objective: float = np.inf
    stopped_short: bool = False  # of its bound, with nodes to spare


class Program:
    def __init__(self) -> None:
        self._prices: list[float] = []
        self._tops: list[float] = []
        self._is_whole: list[bool] = []
        self._sums: list[Sum] = []
        self._ends: list[tuple[float, float]] = []

    def variable(self, price: float = 0.0, top: float = 1.0, is_whole: bool = False) -> int:
        """A new variable from 0 to `top`."""
        self._prices.append(price)
        self._tops.append(top)
        self._is_whole.append(is_whole)
        return len(self._prices) - 1

    def require(self, total: Sum, low: float = -np.inf, high: float = np.inf) -> None:
        self._sums.append(total)
        self._ends.append((low, high))

    def require_cheaper(self, bound: float) -> None:
        self.require(dict(enumerate(self._prices)), high=bound)

    def span(self, total: Sum) -> float:
        """No value of the sum is further from 0 than this."""
        return sum(abs(weight) * self._tops[variable] for variable, weight in total.items())

    def solve(self) -> Result:
        """HiGHS's presolve has been seen to call a feasible program infeasible, and to stop short
        of the optimum. So a second run, without it, may overrule the first."""
        first = self._run(presolve=True)
        second = self._run(presolve=False)
        is_refuted = second.objective < first.lower_bound - _CLOSED_GAP
        is_unproved = first.lower_bound == np.inf or first.stopped_short
        return second if is_refuted or is_unproved else first

    def _run(self, presolve: bool) -> Result:
        lines = np.repeat(np.arange(len(self._sums)), [len(total) for total in self._sums])
        variables = [variable for total in self._sums for variable in total]
        weights = [weight for total in self._sums for weight in total.values()]
        matrix = sparse.csr_array(
            (weights, (lines, variables)), (len(self._sums), len(self._prices))
        )
        low, high = np.array(self._ends).T
        result = milp(
            self._prices,
            constraints=LinearConstraint(matrix, low, high),
            integrality=self._is_whole,
            bounds=Bounds(0, self._tops),
            options={"presolve": presolve, "node_limit": _MOST_NODES, "mip_rel_gap": 0},
        )
        if result.status == _INFEASIBLE:
            return Result(None, np.inf)
        bound = result.get("mip_dual_bound")
        if bound is None or not np.isfinite(bound):
            bound = result.fun if result.status == _SOLVED else np.nan
        objective = np.inf if result.x is None else result.fun
        stopped_short = result.status == _SOLVED and objective > bound + _CLOSED_GAP
        return Result(result.x, float(bound), objective, stopped_short)


def add_to(total: Sum, more: Sum, factor: float = 1.0) -> None:
    for variable, weight in more.items():
        total[variable] = total.get(variable, 0.0) + factor * weight
