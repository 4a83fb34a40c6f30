"""Pictures of explanations and of training. They need matplotlib: install the ``plot`` extra.

A ``from_*`` class method computes and draws. ``plot(ax=None)`` draws again, and keeps ``ax_``
and ``figure_``.
"""

from ._answers import ChangesDisplay, CostDisplay, OptionsDisplay
from ._effects import EffectsDisplay
from ._generator import LatentDisplay, LossDisplay
from ._inspection import AuditDisplay, CommonActionsDisplay, ImportanceDisplay
from ._survival import SurvivalDisplay

__all__ = [
    "AuditDisplay",
    "ChangesDisplay",
    "CommonActionsDisplay",
    "CostDisplay",
    "EffectsDisplay",
    "ImportanceDisplay",
    "LatentDisplay",
    "LossDisplay",
    "OptionsDisplay",
    "SurvivalDisplay",
]
