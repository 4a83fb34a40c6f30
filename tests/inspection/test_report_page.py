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
from tests.inspection.test_report import CASES, ROWS, report_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = "</script><img src=x onerror=alert(1)>{{ 7*7 }}"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on the path")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. Any error, dialog or request fails the test."""
    page = browser.new_page()
    faults = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: request.url.endswith("page.html") or faults.append(request))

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
            r"wait: (\d+) gives (\S+), (.*)", curve.locator("output").inner_text()
        ).groups()
        after, _ = followed(row, re.sub(r"Wait \d+", f"Wait {months}", advice))
        probability = MODEL.predict_proba(after)[0, 1]
        assert (int(amount), float(score)) == (months, pytest.approx(probability, abs=6e-5))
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


def test_it_works_by_keyboard_on_a_phone_and_in_print(show, explained):
    page = show(explained[1].html())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#list tbody button").nth(3).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert listed(page)[4] in page.inner_text("#person h3")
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
