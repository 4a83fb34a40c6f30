"""The German Credit table, with its codes put into words."""

from __future__ import annotations

from typing import Any

from ..constraints import Immutable, NonDecreasing
from ._base import bundle, read_bundled

_DESCR = """Statlog German Credit: 1,000 loans, each a good or a bad risk. Amounts are in DM.
Hans Hofmann, UCI Machine Learning Repository (1994), CC BY 4.0. Codes are replaced by words."""

# In file order. Attribute n writes its k-th level as "A<n><k>"; a gap marks an unused k.
_LEVELS = {
    "checking": "|overdrawn|under 200 DM|200 DM or more|no account",
    "duration_months": None,
    "credit_history": "no credits or all repaid|all repaid here|paid on time so far|past delays"
    "|critical or credits elsewhere",
    "purpose": "new car|used car|furniture|radio or television|appliances|repairs|education"
    "|vacation|retraining|business|other",
    "amount": None,
    "savings": "|under 100 DM|100 to 499 DM|500 to 999 DM|1000 DM or more|unknown or none",
    "employed": "|unemployed|under 1 year|1 to 3 years|4 to 6 years|7 years or more",
    "installment_rate": None,
    "sex_and_status": "|male, divorced|female, married or divorced|male, single"
    "|male, married or widowed|female, single",
    "other_debtors": "|none|co-applicant|guarantor",
    "residence_since": None,
    "property": "|real estate|building savings or life insurance|car or other|unknown or none",
    "age": None,
    "other_plans": "|bank|stores|none",
    "housing": "|rent|own|free",
    "existing_credits": None,
    "job": "|unskilled non-resident|unskilled resident|skilled|manager or self-employed",
    "dependants": None,
    "telephone": "|no|yes",
    "foreign_worker": "|yes|no",
}


def load_german_credit(*, return_X_y: bool = False) -> Any:
    """Load German Credit: 1,000 loans, each a ``"good"`` or a ``"bad"`` risk.

    The rules freeze what an applicant cannot change, and keep age and years of employment
    from falling.

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple

    Examples
    --------
    >>> from sklearn_fcx.datasets import load_german_credit
    >>> X, y = load_german_credit(return_X_y=True)
    >>> X.loc[0, "purpose"], y[0]
    ('radio or television', 'good')
    """
    X = read_bundled("german.data.xz", sep=" ", names=[*_LEVELS, "risk"])
    y = X.pop("risk").map({1: "good", 2: "bad"})
    for n, (name, levels) in enumerate(_LEVELS.items(), 1):
        if levels is not None:
            X[name] = X[name].map({f"A{n}{k}": level for k, level in enumerate(levels.split("|"))})
    rules = [
        Immutable("sex_and_status", "foreign_worker", "purpose", "dependants", "credit_history"),
        NonDecreasing("age", "employed", "residence_since"),
    ]
    ordinal = {"employed": str(_LEVELS["employed"]).split("|")[1:]}
    return bundle(X, y, rules, ordinal, _DESCR, return_X_y)
