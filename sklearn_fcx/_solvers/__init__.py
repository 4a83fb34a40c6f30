"""From the generator's draws to the answers. NumPy only."""

from .problem import Answers, Problem
from .solver import Solution, solve

__all__ = ["Answers", "Problem", "Solution", "solve"]
