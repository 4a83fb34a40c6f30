import json

import pytest

from sklearn_fcx.constraints import Derived, Mutable
from sklearn_fcx.plot import OptionsDisplay
from tests.helpers import fit, grid

ROW = {"debt": 6000, "flag": 0, "{job}": "{0}", "share": 6000 / 21000}


@pytest.fixture(scope="module")
def explanation():
    X = grid(debt=range(0, 9000, 100), flag=[0, 1], **{"{job}": ["{0}", "{name}"]})
    X["share"] = X["debt"] / 21000
    rules = [Derived("share", lambda _, after: after["debt"] / 21000)]

    def model(X):
        return (X["debt"] <= 4400) | ((X["flag"] == 1) & (X["{job}"] == "{name}"))

    return fit(X, model, constraints=rules).explain(ROW, n_counterfactuals=2)


def test_every_option_reads_plainly(explanation):
    assert explanation.describe(position=0, rank="all").splitlines() == [
        "Row 0: to reach prediction = 1",
        "Option 1",
        "- Lower debt from 6000 to 4400",
        "- As a result, share falls from 0.286 to 0.21",
        "Option 2",
        "- Change flag from 0 to 1",
        "- Change {job} from {0} to {name}",
    ]


def test_formats_and_templates(explanation):
    text = explanation.describe(
        position=0,
        rank="all",
        labels={"debt": "your {debt}"},
        formats={"debt": "${:,.0f}", "share": "{:.0%}".format, "flag": {0: "no", 1: "yes"}},
        templates={
            ("debt", "down"): "Pay off {amount} of {name}, leaving {after:d}",
            ("debt", "up"): "Borrow more",
            "{job}": "Become {after}",
        },
    )
    assert text.splitlines()[2:] == [
        "- Pay off $1,600 of your {debt}, leaving 4400",
        "- As a result, share falls from 29% to 21%",
        "Option 2",
        "- Change flag from no to yes",
        "- Become {name}",
    ]


def test_rounding_never_makes_the_action_fall_short():
    explainer = fit(grid(a=[0.001, 2.5, 5, 7.5, 9.999]), lambda X: X["a"] >= 3.1412)
    explanation = explainer.explain({"a": 1.23456789}, constraints=[Mutable("a")])
    assert explanation.describe(position=0).splitlines()[1] == "- Raise a from 1.235 to 3.142"
    assert "- Add 1.90743211" in explanation.describe(position=0, templates={"a": "Add {amount}"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"templates": {"flag": "{amout}"}}, "unknown field 'amout'. Did you mean 'amount'"),
        ({"templates": {"flag": "{after.__class__}"}}, "unknown field"),
        ({"templates": {("debt", "Down"): "x"}}, "Did you mean 'down'"),
        ({"templates": {"{job}": "{amount}"}}, "has no order"),
        ({"formats": {"dept": "{}"}}, "Did you mean 'debt'"),
        ({"formats": {"debt": "{x}"}}, r"formats\['debt'\] has the field 'x'"),
        ({"formats": {"debt": "{:q}"}}, r"formats\['debt'\] fails on 6000"),
        ({"formats": {"debt": "{0.__class__}"}}, "Leave it empty"),
        ({"formats": {"debt": "{:200000000}"}}, "plain format"),
        ({"templates": {"debt": "{after:200000000}"}}, "plain format"),
        ({"templates": {"debt": "{after:{name.__class__}}"}}, "plain format"),
    ],
)
def test_bad_words_are_named(explanation, arguments, message):
    with pytest.raises(ValueError, match=message):
        explanation.describe(position=0, **arguments)


def test_every_view_sets_consequences_apart(explanation):
    assert 'italic;opacity:0.7">share (follows)' in explanation._repr_html_()
    changes = json.loads(explanation.to_json())["rows"][0]["counterfactuals"][0]["changes"]
    assert [change["derived"] for change in changes] == [False, True]
    display = OptionsDisplay.from_explanation(explanation, position=0)
    assert display.cells.index[display.n_actions :].tolist() == ["share (follows)"]
    styles = {text.get_text(): text.get_style() for text in display.ax_.texts}
    assert (styles["6000 → 4400"], styles["0.286 → 0.21"]) == ("normal", "italic")
