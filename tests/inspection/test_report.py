"""The report's figures and file. `test_report_page.py` tries the page in a browser."""

import json
import re
import webbrowser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx._tables.format_strings import figure, percent
from sklearn_fcx.costs import Linear
from sklearn_fcx.inspection import Report
from sklearn_fcx.plot import EffectsDisplay
from tests.helpers import changed, fit
from tests.inspection.test_notices import MODEL, X, policy, y

ROWS = X.head(60).set_axis([f"person-{n}" for n in range(60)])


@pytest.fixture(scope="module")
def explainer():
    return fit(X, MODEL, y, constraints=policy(), max_epochs=0, retrained=6)


def people_in(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html, re.S)[1])["people"]


def total(html, name):
    return int(re.search(rf'<dd id="{name}">([\d,]+)<', html)[1])


def test_the_totals_cover_all_rows_though_few_are_listed(explainer):
    explanation = explainer.explain(ROWS)
    html = Report(explainer, explanation, max_people=3).html()
    counts = explanation.status.value_counts()
    assert [total(html, name) for name in ("found", "impossible")] == [
        counts["found"],
        counts["impossible"],
    ]
    assert len(people_in(html)) == 3
    assert "Only the first 3 of the" in html
    assert "holds the data of the 3 people" in html
    assert not re.search(r"(src|href)=\"(?!#)|url\(|@import", html)


def blocks_in(html):
    """By rule and change, how many more are served."""
    pattern = r'"muted">([^<]+)</div><div>([^<]+)</div>.*?"figure">([\d,]+)<'
    lines = re.findall(pattern, html.split('id="blocks"')[1], re.S)
    return {(name, change): int(n.replace(",", "")) for name, change, n in lines}


def n_stuck(rules):
    status = fit(X, MODEL, constraints=rules, max_epochs=0).explain(ROWS).status
    return status.isin(["impossible", "not_found"]).sum()


def test_each_block_is_one_limit_with_a_value_and_serves_what_explain_does(explainer):
    blocks = blocks_in(Report(explainer, explainer.explain(ROWS)).html())
    assert [name for name, _ in sorted(blocks)] == ["Debt cap", "pay", "wait"]
    for (name, change), n in blocks.items():
        rules = policy()[:-1]
        if name != "Debt cap":
            value = int(re.fullmatch(r"Change the .* from \d+ to (\d+)", change)[1])
            rules = policy(most_paid=value) if name == "pay" else policy(most_months=value)
        assert n == n_stuck(policy()) - n_stuck(rules) > 0


@pytest.mark.parametrize(
    ("rule", "pattern", "with_value"),
    [
        (
            c.MaxStep("debt", down="0.1 * debt"),
            r"Raise the largest fall by (\d+)%",
            lambda n: c.MaxStep("debt", down=f"0.1 * debt * {1 + n / 100}"),
        ),
        (
            c.Range("debt", low="income / 2"),
            r"Lower the lowest value by (\d+)",
            lambda n: c.Range("debt", low=f"income / 2 - {n}"),
        ),
        (
            c.When("marks < 9", c.NonIncreasing("debt"), c.Range("debt", low=2000)),
            r"Change the lowest value from 2000 to (\d+)",
            lambda n: c.Range("debt", low=n),
        ),
    ],
)
def test_no_block_opens_a_frozen_column_and_a_limit_by_row_gets_a_value(rule, pattern, with_value):
    always = [c.Mutable("debt", "months"), c.Immutable("months"), policy()[2]]
    explainer = fit(X, MODEL, constraints=[*always, rule], max_epochs=0)
    [((_, change), n)] = blocks_in(Report(explainer, explainer.explain(ROWS)).html()).items()
    wider = with_value(int(re.fullmatch(pattern, change)[1]))
    assert n == n_stuck([*always, rule]) - n_stuck([*always, wider]) > 0


def test_many_people_with_no_option_are_sampled_and_the_page_says_so(explainer, monkeypatch):
    explanation = explainer.explain(X)
    exact = blocks_in(Report(explainer, explanation, max_people=0).html())
    monkeypatch.setattr("sklearn_fcx.inspection._report.blocks._MOST_TRIED", 100)
    html = Report(explainer, explanation, max_people=0).html()
    assert "estimates, from a random sample of 100" in html
    assert sum(blocks_in(html).values()) == pytest.approx(sum(exact.values()), rel=0.3)


@pytest.mark.parametrize(
    ("number", "landmarks", "text"),
    [
        (0.5, [], "0.5"),
        (0.999996, [1], "0.999996"),
        (0.69999, [0.7], "0.69999"),
        (0.000012345678, [0], "0.00001235"),
        (1234567.8, [], "1,234,568"),
        (-2.5e-9, [], "-2.5 \u00d7 10⁻⁹"),
        (3.14159e15, [], "3.142 \u00d7 10¹⁵"),
    ],
)
def test_a_figure_is_readable_at_any_size_and_never_rounded_onto_a_cutoff(number, landmarks, text):
    assert figure(number, landmarks=landmarks) == text


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [0, 0.004, 0.5, 0.995, 0.9996, 1]
    assert list(map(percent, shares)) == ["0%", "0.4%", "50%", "99.5%", "99.96%", "100%"]


def test_with_no_people_the_file_holds_no_label_and_no_value(explainer):
    rows = ROWS.assign(income=ROWS["income"] + 7)
    own_limits = [c.MaxStep("debt", down=rows["income"])]
    explanation = explainer.explain(
        rows, constraints=own_limits, costs={"debt": Linear(up=rows["debt"])}
    )
    html = Report(explainer, explanation, by=rows["marks"] > 2, max_people=0).html()
    assert "person-" not in html
    assert not any(re.search(rf"\b{income}\b", html) for income in rows["income"])
    assert "only totals" in html


def test_with_no_people_a_group_of_one_is_not_named(explainer):
    by = np.where(np.arange(len(ROWS)) < 2, ROWS.index, "the rest")
    explanation = explainer.explain(ROWS)
    html = Report(explainer, explanation, by=by, max_people=0).html()
    assert "person-" not in html
    assert "the rest</th>" not in html  # the totals less the rest would give the two away
    assert "left out (3)" in html
    assert "left out (" in Report(explainer, explanation, by=ROWS.index, max_people=0).html()


def test_each_stage_and_each_point_is_the_models_own(explainer):
    rules = [c.Meanwhile("marks", "max(marks - 1, 0)")]
    threshold = "0.7 if debt > 1500 else 0.5"
    explanation = explainer.explain(ROWS, constraints=rules, threshold=threshold)
    position = explanation.details.query("n_changes == 2").index[0][0]
    row = ROWS.iloc[[position]]
    taken = explanation.actions.query("position == @position").set_index("action")["amount"]
    display = EffectsDisplay.from_explanation(explainer, explanation, position)

    def checked(**amounts):
        return explainer.check(row, amounts, constraints=rules, threshold=threshold).iloc[0]

    stages = [checked(), checked(pay=taken["pay"]), checked(**taken)]
    expected = [MODEL.predict_proba(row)[0, 1], *(stage["probability"] for stage in stages)]
    assert display.stages["score"].tolist() == pytest.approx(expected)
    assert len(display.axes_) == 3
    for name, points in display.curves.items():
        assert points.index[points["advised"]].tolist() == [taken[name]]
        for amount, point in points.iterrows():
            verdict = checked(**taken.to_dict() | {name: amount})
            assert point["score"] == pytest.approx(verdict["probability"])
            assert point["works"] == (verdict["valid"] and verdict["feasible"])
    with pytest.raises(ValueError, match="has 1 options"):
        EffectsDisplay.from_explanation(explainer, explanation, position, rank=1)


THREE_CLASSES = np.digitize(X["months"], [13, 26])
CASES = {
    "nobody declined": (MODEL, {"target": 1}, X[MODEL.predict(X) == 1].head(5)),
    "nobody served": (MODEL, {"target": 1, "constraints": [c.Immutable(*X)]}, ROWS[:9]),
    "no rows": (MODEL, {"target": 1}, ROWS[:0]),
    "one row": (MODEL, {"target": 1}, X[MODEL.predict(X) == 0].head(1)),
    "regressor": (LinearRegression().fit(X, 1000 * X["months"]), {"target": (2e4, 3e4)}, ROWS[:9]),
    "classes": (
        LogisticRegression(max_iter=9000).fit(X, THREE_CLASSES),
        {"target": set(np.unique(THREE_CLASSES)[1:].tolist())},
        ROWS[:9],
    ),
    "decision": (LinearSVC().fit(X, y), {"target": 1}, ROWS[:9]),
    "labels": (
        lambda rows: np.where(rows["months"] > 20, "yes", "no"),
        {"target": "yes"},
        ROWS[:9],
    ),
}


def report_of(case):
    model, params, rows = CASES[case]
    explainer = fit(X, model, max_epochs=0, **params)
    explanation = explainer.explain(rows, n_counterfactuals=2)
    return Report(explainer, explanation, by=rows["marks"] > 2), explainer, explanation


@pytest.mark.parametrize("case", CASES)
def test_an_unusual_explanation_gives_a_sensible_page(case):
    report, explainer, explanation = report_of(case)
    html = report.html()
    assert total(html, "declined") == (explanation.status != "already_target").sum()
    shown = re.sub(r"<(script|style)>.*?</\1>", "", html, flags=re.S)  # the data's script stays
    assert not re.search(r"\b(nan|NaN|None(?! of )|inf)\b", shown)
    for position, _ in explanation.details.index[:1]:
        assert (
            EffectsDisplay.from_explanation(explainer, explanation, position)
            .stages["passes"]
            .iloc[-1]
        )


def test_arrays_one_hot_columns_and_an_explainer_without_rows(tmp_path):
    table = pd.get_dummies(X.astype({"marks": str}), dtype=float).to_numpy(float)
    model = LogisticRegression(max_iter=9000).fit(table, y)
    fit(table, model, max_epochs=0, constraints=[c.Immutable(0, 1, 2, 3)]).save(
        tmp_path / "f", False
    )
    loaded = FCXCounterfactualExplainer.load(tmp_path / "f", model)
    people = people_in(Report(loaded, loaded.explain(table[:20])).html())
    assert {person["notice"] for person in people} == {None}
    assert any(
        "Switch from" in stage["name"]
        for p in people
        for o in p["options"]
        for stage in o["stages"]
    )


def test_it_is_written_whole_shown_in_a_frame_and_opened(explainer, tmp_path, monkeypatch):
    report = Report(explainer, explainer.explain(ROWS[:3]), title="Prêts")
    report.write_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == report.html()
    assert report._repr_html_().count("<iframe") == 1

    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    report.open()
    assert Path(opened[0].removeprefix("file://")).read_text("utf-8") == report.html()

    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        report.write_html(tmp_path / "other.html")
    assert sorted(tmp_path.iterdir()) == before


def test_long_work_shows_progress_only_under_verbose(explainer, capsys):
    for verbose in (0, 1):
        loud = changed(explainer, verbose=verbose)
        Report(loud, loud.explain(ROWS[:20]))
        shown = capsys.readouterr().err
        assert ("Relaxing rules" in shown, "Writing notices" in shown) == (verbose, verbose)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_people": -1}, "max_people"),
        ({"by": "mark"}, "Did you mean 'marks'"),
        ({"groups": {"Money": ["dept"]}}, "Did you mean 'debt'"),
    ],
)
def test_bad_input_is_named(explainer, options, message):
    with pytest.raises(ValueError, match=message):
        Report(explainer, explainer.explain(ROWS[:3]), **options)
