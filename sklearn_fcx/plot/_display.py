"""What every display does."""

from __future__ import annotations

from typing import Any, Self

# Users' names and values are text: "$5 - $10" is no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
BLUE = "#2b6cb0"
ORANGE = "#dd6b20"
GREY = "#a0aec0"
GREEN = "#2f855a"


class Display:
    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        self
        """
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError("Plots need matplotlib. Run: pip install matplotlib") from error
        if ax is None:
            _, ax = plt.subplots(figsize=self._size(), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
        self._draw(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _size(self) -> tuple[float, float]:
        return 7, 4.5

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError
