"""Rules for what a counterfactual may change.

Name features by column name, or by position for arrays. A rule that takes several features also
takes a selector: scikit-learn's ``make_column_selector``, or one of skrub's. Rules only ever narrow
the choice, and only :class:`Require` forces a change. No direction is assumed: give each column
one, or freeze it. :func:`~sklearn_fcx.inspection.draft_rules` writes a first draft.

Examples
--------
>>> from sklearn_fcx.constraints import Immutable, IncreaseImplies, NonDecreasing
>>> [Immutable("race"), NonDecreasing("age"), IncreaseImplies("education", "age", by=2)]
[Immutable('race'), NonDecreasing('age'), IncreaseImplies('education', 'age', by=2)]
"""

from ._action import Action
from ._between import IncreaseImplies, LessEqual, MaxChanges
from ._codes import Codes
from ._follows import Follows
from ._functions import Custom, Derived, Require
from ._levels import OneHot, SeenTogether
from ._meanwhile import Meanwhile
from ._passes import Passes
from ._single import (
    Allowed,
    Immutable,
    MaxStep,
    Mutable,
    NonDecreasing,
    NonIncreasing,
    Range,
    Step,
)
from ._total import MaxTotal
from ._when import When

__all__ = [
    "Action",
    "Allowed",
    "Codes",
    "Custom",
    "Derived",
    "Follows",
    "Immutable",
    "IncreaseImplies",
    "LessEqual",
    "MaxChanges",
    "MaxStep",
    "MaxTotal",
    "Meanwhile",
    "Mutable",
    "NonDecreasing",
    "NonIncreasing",
    "OneHot",
    "Passes",
    "Range",
    "Require",
    "SeenTogether",
    "Step",
    "When",
]
