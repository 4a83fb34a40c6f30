import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

from sklearn_fcx import plot
from sklearn_fcx.plot import ImportanceDisplay
from tests.helpers import SCRIPT, awkward_explanation, fit, grid

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(display):
    display.figure_.canvas.draw()  # bad mathtext fails only here
    return {text.get_text(): text for text in display.figure_.findobj(matplotlib.text.Text)}


def test_names_and_levels_are_drawn_as_typed():
    explanation = awkward_explanation()
    options = texts(plot.OptionsDisplay.from_explanation(explanation, position=0))
    costs = texts(plot.CostDisplay.from_explanation(explanation, by=SCRIPT))
    assert not options[r"$5 - $10 → $\bad{$"].get_parse_math()
    assert not costs["$5 - $10\n2 of 2 have an answer"].get_parse_math()
    assert SCRIPT in texts(plot.ChangesDisplay.from_explanation(explanation))


def test_a_row_without_options_says_why():
    with pytest.raises(ValueError, match="its status is 'already_target'"):
        plot.OptionsDisplay.from_explanation(awkward_explanation(), position=1)


def test_bars_and_boxes_show_the_explanations_figures(explainer, rejected):
    explanation, (_, ax) = explainer.explain(rejected), plt.subplots()
    bars = plot.ChangesDisplay.from_explanation(explanation, ax=ax)
    shares = explanation.changes["feature"].value_counts() / len(rejected)
    assert bars.ax_ is ax
    assert [bar.get_width() for bar in ax.patches] == pytest.approx((100 * shares).tolist())
    boxes = plot.CostDisplay.from_explanation(explanation, by="sex")
    assert [costs.mean() for costs in boxes.costs] == pytest.approx(
        boxes.summary["mean_cost"].tolist()
    )


def test_there_is_a_curve_for_each_term(explainer):
    lines = plot.LossDisplay.from_estimator(explainer).ax_.lines
    drawn = {
        line.get_label().split()[0]: np.nan_to_num(line.get_ydata()).tolist() for line in lines
    }
    assert drawn == explainer.history_.drop(columns="loss").clip(lower=0).to_dict("list")


def test_each_change_is_written_under_its_option_and_beside_its_feature(explainer, rejected):
    explanation = explainer.explain(rejected[:1], n_counterfactuals=3)
    ax = plot.OptionsDisplay.from_explanation(explanation, position=0).ax_
    features = [label.get_text() for label in ax.get_yticklabels()]
    drawn = {(t.get_position()[0], features[t.get_position()[1]]): t.get_text() for t in ax.texts}
    assert set(drawn) == set(
        zip(explanation.changes["rank"], explanation.changes["feature"], strict=True)
    )
    for change in explanation.changes.query("feature != 'income'").itertuples():
        assert drawn[change.rank, change.feature] == f"{change.before} → {change.after}"


def test_the_latent_map_tells_each_draw_apart(explainer, rejected):
    display = plot.LatentDisplay.from_estimator(explainer, rejected)
    *feasible, infeasible = (len(dots.get_offsets()) for dots in display.ax_.collections)
    assert display.coordinates.shape == (80, 2)
    assert (sum(feasible), infeasible) == (display.feasible.sum(), (~display.feasible).sum())


def test_a_change_of_level_is_not_said_to_lack_a_direction():
    X = grid(job=["cook", "clerk", "pilot"] * 9)
    explanation = fit(X, lambda X: X["job"] == "pilot", max_epochs=0).explain(X)
    ax = ImportanceDisplay.from_explanation(explanation).ax_
    assert [text.get_text() for text in ax.get_legend().texts] == ["changed to another level"]
    assert ax.get_yticklabels()[0].get_text() == "job\n(most often to pilot)"
