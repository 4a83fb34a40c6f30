"""Beyond single answers: reasons, obstacles, a few actions for all, and gaps between groups."""

from ._audit import audit
from ._common import CommonActions, common_actions
from ._draft import draft_rules
from ._importance import feature_importance
from ._reasons import reasons
from ._why_not import why_not

__all__ = [
    "CommonActions",
    "audit",
    "common_actions",
    "draft_rules",
    "feature_importance",
    "reasons",
    "why_not",
]
