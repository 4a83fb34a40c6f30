"""From the generator's draws to the answers. NumPy only."""

from ._problem import Answers, Problem
from ._solve import solve

__all__ = ["Answers", "Problem", "solve"]
