import pytest

from sklearn_fcx.inspection import common_actions
from sklearn_fcx.plot import ChangesDisplay, OptionsDisplay
from tests.helpers import SCRIPT, at_least, fit, grid

X = grid(pay=range(50), job=["cook", "pilot"])
WORDS = {
    "labels": {"pay": SCRIPT},
    "formats": {"pay": "${:,.0f}"},
    "templates": {"job": "Become a {after}"},
}


@pytest.fixture(scope="module")
def explainer():
    return fit(X, at_least(lambda X: X["pay"] * (X["job"] == "pilot"), 30), max_epochs=0)


def test_every_view_of_the_copy_uses_the_words(explainer):
    plain = explainer.explain(X.head(1))
    worded = plain.with_words(**WORDS)
    assert worded.describe(position=0) == plain.describe(position=0, **WORDS)
    assert worded.actions["text"].tolist() == [f"Raise {SCRIPT} from $0 to $30", "Become a pilot"]
    assert plain.actions["text"][0] == "Raise pay from 0 to 30"
    html = worded._repr_html_()
    assert "$30" in html
    assert "Become a pilot" in html
    assert SCRIPT not in html
    cells = OptionsDisplay.from_explanation(worded, position=0).cells
    assert cells.iloc[:, 0].to_dict() == {SCRIPT: "$0 → $30", "job": "Become a pilot"}
    assert SCRIPT in ChangesDisplay.from_explanation(worded).shares
    with pytest.raises(ValueError, match="Did you mean 'pay'"):
        plain.with_words(labels={"pey": "Income"})


def test_common_actions_keep_their_words_for_other_rows(explainer):
    common = common_actions(explainer, X, n_actions=1).with_words(**WORDS).apply(X.head(4))
    assert (
        common.summary()["description"].item() == f"Raise {SCRIPT} to at least $30; Become a pilot"
    )
