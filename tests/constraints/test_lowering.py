"""The compiled program gives what `Evaluator` gives, and its intervals hold every point."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from sklearn_fcx._core.features import changed_cells
from sklearn_fcx._core.program import CONDITIONS, intervals_of
from sklearn_fcx._expressions.evaluating import Evaluator
from sklearn_fcx._expressions.tree import NUMBER
from sklearn_fcx._problem.cell_limits import LimitsBuilder
from sklearn_fcx._problem.facts import Declaration, RuleFacts
from sklearn_fcx._problem.lowering import Lowering
from sklearn_fcx._tables.schema import learn_schema
from sklearn_fcx._tables.table import Table
from sklearn_fcx.constraints import Custom
from tests.reference import drawn

X = pd.DataFrame(
    {
        "a": [-3.5, 0, 2.675, 7, np.nan, 0.125],
        "b": [2, 0, -1, 4, 3, -9],
        "job": ["cook", "pilot", None, "cook", "clerk", "pilot"],
        "school": ["low", "top", "mid", "low", "mid", "top"],
        "grade": [1, 2, 3, 3, 2, 1],
        "owns": [True, False, True, False, True, True],
    }
)
SCHEMA = learn_schema(X, ordinal={"school": ["low", "mid", "top"], "grade": [3, 2, 1]})
TABLE = Table(SCHEMA.with_codes({1: [-9]}), X.assign(job=X["job"].replace("clerk", "unseen")))
FACTS = RuleFacts.of(SCHEMA).declaring([Declaration(codes={1: [-9]})])
LEVELS = st.sampled_from(
    [
        "job == 'cook'",
        "job not in ('pilot', 'clerk')",
        "job != before.job",
        "school >= 'mid'",
        "school > before.school",
        "grade < 2",
        "grade in (1, 3)",
        "owns",
        "missing(job)",
        "b == -9",
        "(job if a > 0 else 'cook') == 'cook'",
    ]
)


def filled(pattern, *choices):
    return st.tuples(*choices).map(lambda chosen: pattern.format(*chosen))


def grown(parts):
    functions = ["abs", "round", "-", "floor", "ceil", "sqrt", "log", "exp"]
    return st.one_of(
        filled("({} {} {})", parts, st.sampled_from(["+", "-", "*", "/", "//", "%"]), parts),
        filled("{}({})", st.sampled_from(functions), parts),
        filled("{}({}, {})", st.sampled_from(["min", "max"]), parts, parts),
        filled("round({}, {})", parts, st.sampled_from([-1, 1, 2])),
        filled("({} ** {})", parts, st.sampled_from(["2", "3", "-1", "0.5", "b"])),
        filled("({} if {} else {})", parts, comparisons(parts), parts),
    )


def comparisons(numbers):
    operators = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
    return LEVELS | filled("{} {} {}", numbers, operators, numbers) | filled("0 <= {} < 3", numbers)


NUMBERS = st.recursive(
    st.sampled_from(["a", "b", "before.a", "(grade + 0)", "2", "0.5"]), grown, max_leaves=5
)
CONDITIONS_AS_TEXT = st.recursive(
    comparisons(NUMBERS),
    lambda parts: filled("({} and {})", parts, parts) | filled("({} or not {})", parts, parts),
    max_leaves=3,
)


def ends_of(lowering, nodes, low, high, sources):
    limits = LimitsBuilder(FACTS, TABLE).build()
    program = lowering.program(limits, [1.0] * X.shape[1], [], nodes)
    places = np.array([node.index for node in nodes])
    return intervals_of(program, low, high, sources, places, CONDITIONS)


def boxes_and_points(seed, n_points=20):
    """For each row a box, repeated, and points in it. Unknown cells stay as they are."""
    rng = np.random.default_rng(seed)
    sources = np.repeat(np.arange(len(X)), n_points)
    low, high = np.sort(rng.integers([-24, -4, 0, 0, 0, 0], [24, 6, 3, 3, 3, 2], (2, len(X), 6)), 0)
    points = rng.integers(low[sources], high[sources] + 1)
    origin = TABLE.origin[sources]
    stays = np.isnan(origin) | (origin == [np.inf, -9, -1, -1, -1, -1])
    cells = [
        np.where(stays, origin, each / [8, 1, 1, 1, 1, 1])
        for each in (low[sources], high[sources], points)
    ]
    return *cells, sources


@drawn(300)
@given(text=NUMBERS | CONDITIONS_AS_TEXT, seed=st.integers(0, 999))
def test_each_point_has_the_value_of_the_text_and_lies_within_its_box(text, seed):
    low, high, points, sources = boxes_and_points(seed)
    lowering = Lowering(FACTS, TABLE)
    lowered = lowering.text(text)
    nodes = [lowered.number(lowered.tree)]
    values, same = ends_of(lowering, nodes, points, points, sources)[:, 0].T
    np.testing.assert_array_equal(values, same)
    np.testing.assert_allclose(
        values, Evaluator(text, TABLE, points, sources).result(NUMBER), 1e-12
    )
    least, most = ends_of(lowering, nodes, low, high, sources)[:, 0].T
    assert ((least <= values) & (values <= most) | np.isnan(values)).all()


@drawn(200)
@given(text=CONDITIONS_AS_TEXT, seed=st.integers(0, 999))
def test_a_box_is_ruled_out_only_if_each_of_its_points_breaks_the_rule(text, seed):
    low, high, points, sources = boxes_and_points(seed)
    lowering = Lowering(FACTS, TABLE)
    Custom(text)._lower(lowering)
    nodes = [condition.holds for condition in lowering.conditions]
    holds = ends_of(lowering, nodes, points, points, sources)[..., 0].all(1)
    evaluator = Evaluator(text, TABLE, points, sources)
    steps = Custom(text)._scope(FACTS)[1]
    takes_a_step = changed_cells(points, TABLE.origin[sources])[:, steps].any(1)
    assert (holds == evaluator.may_be(True) & ~(takes_a_step & evaluator.may_be(False))).all()
    always, sometimes = ends_of(lowering, nodes, low, high, sources).all(1).T
    assert ((always <= holds) & (holds <= sometimes)).all()


def test_rounding_agrees_with_python_at_the_halves():
    numbers = np.arange(5, 4000, 10) / 1000
    points = np.tile(TABLE.origin[:1], (len(numbers), 1))
    points[:, 0] = numbers
    lowering = Lowering(FACTS, TABLE)
    text = lowering.text("round(a, 2)")
    ours = ends_of(lowering, [text.number(text.tree)], points, points, np.zeros(len(points), int))
    assert ours[:, 0, 0].tolist() == [round(number, 2) for number in numbers.tolist()]
