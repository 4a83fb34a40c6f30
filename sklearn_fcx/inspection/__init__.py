"""Many rows at once: a few actions for all, the features that matter, and gaps between groups."""

from ._audit import audit
from ._common import CommonActions, common_actions
from ._importance import feature_importance

__all__ = ["CommonActions", "audit", "common_actions", "feature_importance"]
