"""The report in headless Chromium: click, search, slide, and compare with the model."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import Report
from tests.helpers import fit
from tests.inspection.test_notices import MODEL, X, followed, policy, y
from tests.inspection.test_report import CASES, ROWS, people_in, report_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = "</script><img src=x onerror=alert(1)>{{ 7*7 }}"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on the path")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture(params=[1200, 360], ids=["desktop", "phone"])
def show(browser, tmp_path, request):
    """Opens a page from a file. Any error, dialog or request fails the test."""
    page = browser.new_page(viewport={"width": request.param, "height": 700})
    faults = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on("request", lambda sent: sent.url.endswith("page.html") or faults.append(sent))

    def opened(html):
        (tmp_path / "page.html").write_text(html, "utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def explained():
    explainer = fit(X, MODEL, y, constraints=policy(), max_epochs=0)
    explanation = explainer.explain(ROWS)
    return explanation, Report(explainer, explanation, by="marks")


def listed(page):
    return page.locator("#list tbody tr:visible th").all_inner_texts()


def test_a_click_shows_a_person_and_each_slider_gives_the_models_numbers(show, explained):
    explanation, report = explained
    page = show(report.html())
    position = explanation.details.query("n_changes == 2").index[-1][0]
    row = ROWS.iloc[[position]]
    page.get_by_role("button", name=row.index[0], exact=True).click()
    assert row.index[0] in page.inner_text("#person h3")
    assert page.locator(".values dd").all_inner_texts()[:2] == list(
        map(str, row.iloc[0, :2].astype(int))
    )

    advice = page.inner_text(".letter").splitlines()[-1]
    figures = page.locator(".waterfall .figure").all_inner_texts()
    assert float(figures[0]) == pytest.approx(MODEL.predict_proba(row)[0, 1], abs=6e-4)
    assert float(figures[-1]) == pytest.approx(
        explanation.details["probability"][position, 0], abs=6e-4
    )
    curve = page.locator(".curve").nth(1)
    curve.locator("input").focus()
    page.keyboard.press("Home")
    verdicts = set()
    for months in range(7):
        amount, score, verdict = re.fullmatch(
            r"(?:Wait (\d+)|Without this step) gives (\S+), (.*)",
            curve.locator("output").inner_text(),
        ).groups()
        after, _ = followed(row, re.sub(r"Wait \d+", f"Wait {months}", advice))
        probability = MODEL.predict_proba(after)[0, 1]
        assert (int(amount or 0), float(score)) == (months, pytest.approx(probability, abs=6e-5))
        assert (verdict == "works") == (probability > 0.5)
        verdicts.add(verdict)
        page.keyboard.press("ArrowRight")
    assert verdicts == {"works", "not enough"}


def test_the_list_is_searched_filtered_and_sorted(show, explained):
    explanation, report = explained
    page = show(report.html())
    status = explanation.status
    assert listed(page) == status.index[status != "already_target"].tolist()
    page.fill("#search", "DEBT cap")
    assert listed(page) == ROWS.index[ROWS["debt"] > 3000].tolist()
    page.fill("#search", "")
    page.select_option("#filter", "found")
    page.get_by_role("button", name="Cost").click()
    by_cost = explanation.details["cost"].droplevel("rank").sort_values(kind="stable")
    assert listed(page) == ROWS.index[by_cost.index].tolist()
    assert page.inner_text("#shown").startswith(f"{len(by_cost)} of ")


def test_it_works_by_keyboard_and_in_print(show, explained):
    page = show(explained[1].html())
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    page.locator("#list tbody button").nth(3).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert listed(page)[4] in page.inner_text("#person h3")
    for key, place in [("Tab", 5), ("ArrowDown", 6), ("ArrowRight", None), ("Escape", 6)]:
        page.keyboard.press(key)
        focused = page.locator("#person:focus" if place is None else "#list button:focus")
        assert listed(page)[place or 6] in focused.inner_text()
    page.emulate_media(media="print")
    assert not page.is_visible("nav")
    assert page.evaluate("(list => list.scrollHeight <= list.clientHeight)(list.parentElement)")


def test_it_works_in_a_notebooks_frame(show, explained):
    frame = show(explained[1]._repr_html_()).frame_locator("iframe")
    frame.get_by_role("link", name="People").click()
    frame.locator("#list tbody button").last.click()
    assert (
        frame.locator("#list tbody button").last.inner_text()
        in frame.locator("#person h3").inner_text()
    )


def test_users_text_stays_text(show):
    table = pd.DataFrame({HOSTILE: [HOSTILE, "b"] * 10, "n": range(20)}, [HOSTILE] * 20)
    rules = [
        c.Action("go", sets={HOSTILE: "b"}, text="</script>"),
        c.Require("n > 0").named(HOSTILE),
    ]
    explainer = fit(table, lambda X: X[HOSTILE] == "b", constraints=rules, max_epochs=0)
    explanation = explainer.explain(table).with_words(labels={"n": HOSTILE, "go": HOSTILE})
    page = show(Report(explainer, explanation, by=HOSTILE, title=HOSTILE).html())
    assert page.title() == page.inner_text("h1") == listed(page)[0] == HOSTILE
    assert page.locator(".values dt").all_inner_texts() == [HOSTILE] * 2
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("case", CASES)
def test_an_unusual_explanation_shows_no_error(show, case):
    page = show(report_of(case)[0].html())
    for button in page.locator("#list tbody button").all():
        button.click()
        assert not re.search("NaN|undefined|null", page.inner_html("#person"))
    assert page.is_visible("#declined")


def test_those_with_no_option_are_sorted_by_how_near_they_come(show, explained):
    explanation, report = explained
    page = show(report.html())
    page.select_option("#filter", label="No option")
    page.get_by_role("button", name="Short by").click()
    closest = explanation.closest
    gaps = pd.Series(0.5 - MODEL.predict_proba(closest)[:, 1], ROWS.index[closest.index])
    assert listed(page) == gaps.clip(lower=0).sort_values(kind="stable").index.tolist()

    page.get_by_role("button", name=listed(page)[-1], exact=True).click()
    position = ROWS.index.get_loc(listed(page)[-1])
    assert f"{ROWS['months'].iloc[position]} → {closest['months'][position]}" in page.inner_text(
        "#nearest"
    )


def test_the_pane_shows_only_someone_who_is_listed(show, explained):
    page = show(explained[1].html())
    label = next(
        each for each in listed(page) if any(o.startswith(each) for o in listed(page) if o != each)
    )
    page.get_by_role("button", name="Row", exact=True).dblclick()
    page.fill("#search", label)
    assert listed(page)[0] == label != listed(page)[-1]
    assert page.inner_text("#person h3").split()[1] == label
    page.fill("#search", "nobody at all")
    assert page.locator(".letter").count() == 0


def test_the_back_button_leaves_the_controls_and_the_list_in_step(show, explained):
    explanation, report = explained
    page = show(report.html())
    page.select_option("#filter", "found")
    page.goto("about:blank")
    page.go_back()
    wanted = page.input_value("#filter").split() or ["found", "impossible", "not_found"]
    assert listed(page) == ROWS.index[explanation.status.isin(wanted)].tolist()


def slid(page):
    """What the first slider says at each of its places."""
    slider, texts = page.locator(".curve input").first, []
    for at in range(int(slider.get_attribute("max")) + 1):
        slider.fill(str(at))
        texts.append(page.locator(".curve output").first.inner_text())
    return texts


COUNT_LINES = """(cell) => {
  const range = new Range();
  range.selectNodeContents(cell);
  return range.getClientRects().length;
}"""
TERMS = pd.DataFrame({"loan_term": range(6, 61, 6)})
SHORTER = c.Action("shorter", shifts={"loan_term": -1}, amounts=range(6, 43, 6), text="Old words")


def test_a_slider_speaks_like_the_letter_and_its_line_agrees_with_its_verdict(show):
    rules = [SHORTER, c.Require("loan_term >= 18").named("No short loans")]
    params = {"target": (None, 3.6e12), "headroom": 1e11, "constraints": rules, "max_epochs": 0}
    explainer = fit(TERMS, lambda rows: 1e11 * rows["loan_term"] + 0.5, **params)
    words = {"templates": {"shorter": "Repay over {loan_term} months"}}
    explanation = explainer.explain({"loan_term": 48}).with_words(**words)
    page = show(Report(explainer, explanation).html())
    verdicts = [re.sub(" gives .*?, ", ": ", text) for text in slid(page)]
    assert verdicts[2:4] == ["Repay over 36 months: not enough", "Repay over 30 months: works"]
    assert verdicts[6] == "Repay over 12 months: but it fails this: No short loans"
    assert people_in(page.content())[0]["options"][0]["curves"][0]["cutoffs"][0][0] == 3.5e12
    assert page.locator(".waterfall .bar.own").count() == 1  # lower is better
    assert page.locator(".waterfall .bar.impossible").count() == 0
    assert "1 row. This file holds the data of the 1 person" in page.inner_text("header")
    assert max(cell.evaluate(COUNT_LINES) for cell in page.locator(".figure").all()) == 1
    assert "Old words" not in page.inner_text("body")


def test_the_policy_is_in_the_users_words_on_screen_and_in_print(show):
    rows = X.assign(total_debt=X["debt"] + X["income"])
    rules = [
        *policy()[:2],
        c.When("marks > 2", c.Require("debt <= 3000"), c.MaxStep("months", up=2)),
        c.Follows("income", ["months"]),
    ]

    def model(rows):
        return MODEL.predict_proba(rows[X.columns])

    explainer = fit(rows, model, constraints=rules, max_epochs=0, plausibility=0.95)
    explanation = explainer.explain(rows.head(6)).with_words(
        {"debt": "Your debt"}, {"debt": "${:,}"}
    )
    page = show(Report(explainer, explanation).html())
    page.emulate_media(media="print")
    decision, text = page.inner_text(".lead"), page.inner_text("main")
    assert decision.startswith(
        "The model accepts a row if the probability of the class 1 is above 0.5."
    )
    assert "Where marks is above 2: Whatever the model says" in decision
    assert "months" not in decision
    assert "is at most $3,000" in decision
    assert "$100 to $2,000, in steps of $100" in text
    assert "Cost measures how hard an option is" in text
    assert "total debt" in page.inner_text("#invariants").lower()
    assert not re.search(r"[_<=']\w|\w\(|<=", text.replace("'s", ""))


def test_with_several_classes_the_page_names_the_target_and_its_rivals(show):
    page = show(report_of("classes")[0].html())
    assert "the class 1 or 2 is likelier than 0." in page.inner_text(".lead")
    assert "the probability of the class 1 or 2" in page.inner_text("#people")


def test_a_notebook_that_strips_the_frame_shows_the_totals(show, explained):
    explanation, report = explained
    assert "Declined" not in show(report._repr_html_()).inner_text("body")
    stripped = re.sub(r"<(iframe|style)\b.*?</\1>", "", report._repr_html_(), flags=re.S)
    text = show(stripped).inner_text("body")
    assert f"Served\t{(explanation.status == 'found').sum()}" in text
    assert "person-" not in text
