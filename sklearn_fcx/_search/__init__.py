"""From the generator's draws to the answers. NumPy only."""

from ._problem import Answers, Problem
from ._solve import Solution, solve

__all__ = ["Answers", "Problem", "Solution", "solve"]
