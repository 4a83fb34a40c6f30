import gc
import os

# Read when SciPy is imported. Without it, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "agg"

import pytest

from tests.helpers import LOAN_RULES, boost, fit, make_loans


def pytest_collection_finish():
    """The libraries hold a million objects, which each collection of garbage would go through."""
    gc.freeze()


@pytest.fixture(scope="session")
def loans():
    return make_loans()


@pytest.fixture(scope="session")
def model(loans):
    return boost(*loans)


@pytest.fixture(scope="session")
def rejected(loans, model):
    X, _ = loans
    return X[model.predict(X) == "bad"].head(20)


@pytest.fixture(scope="session")
def explainer(loans, model):
    """Shared, so tests must copy it before they change it."""
    X, y = loans
    return fit(X, model, y, target="good", plausibility=0.95, max_epochs=30, **LOAN_RULES)
