"""Pictures of explanations and of training. They need matplotlib: install the ``plot`` extra.

A ``from_*`` class method computes and draws. ``plot(ax=None)`` draws again, and keeps ``ax_``
and ``figure_``.
"""

from ._answers import ChangesDisplay, CostDisplay, OptionsDisplay
from ._generator import LatentDisplay, LossDisplay

__all__ = ["ChangesDisplay", "CostDisplay", "LatentDisplay", "LossDisplay", "OptionsDisplay"]
