"""Beyond single answers: a draft of the rules, reasons, notices, groups and the report."""

from .._fitting.draft.draft import draft_rules
from .._results.phrases import PHRASES
from ._audit import audit
from ._common.common import CommonActions, common_actions
from ._importance import feature_importance
from ._notices import notices
from ._obstacles.why_not import why_not
from ._reasons.reasons import reasons
from ._report.report import Report

__all__ = [
    "PHRASES",
    "CommonActions",
    "Report",
    "audit",
    "common_actions",
    "draft_rules",
    "feature_importance",
    "notices",
    "reasons",
    "why_not",
]
