"""An explanation in words, and as HTML."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief, unknown

if TYPE_CHECKING:
    from .explanation import Explanation

STATUSES = ("found", "already_target", "impossible", "not_found")
_NO_ANSWER = {
    "already_target": "no change is needed",
    "impossible": "no allowed change is enough",
    "not_found": "no change was found",
}
_HTML_ROWS, _HTML_LINES = 10, 60


@dataclass(frozen=True)
class Context:
    """What the wording needs to know besides the tables."""

    condition: str
    derived: frozenset[Any]
    categories: dict[Any, Feature]
    groups: tuple[tuple[Any, ...], ...]


def shown(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, np.float32 | np.float16):
        return np.format_float_positional(value, trim="-")
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, 12, fractional=False, trim="-")
    return str(value)


def headline(explanation: Explanation) -> str:
    counts = explanation.status.value_counts()
    tally = ", ".join(f"{counts.get(status, 0)} {status}" for status in STATUSES)
    n_rows = len(explanation.status)
    return f"{explanation._context.condition}; {n_rows} row{'s' * (n_rows != 1)}: {tally}"


def options_of(explanation: Explanation, position: int) -> pd.DataFrame:
    """The details of one row's answers, by rank."""
    n_rows = len(explanation.status)
    if not isinstance(position, Integral) or not 0 <= position < n_rows:
        raise IndexError(
            f"position is {brief(position)}, and there are {n_rows} rows. It counts rows from 0, "
            "and is not an index label: use explanation.original.index.get_loc(label)."
        )
    details = explanation.details
    return details[details.index.get_level_values("position") == position].droplevel("position")


def changes_of(explanation: Explanation, position: int, rank: int) -> list[tuple[Any, Any, Any]]:
    """Feature, before and after, with derived features last."""
    table = explanation.changes
    mine = table[(table["position"] == position) & (table["rank"] == rank)]
    cells = zip(mine["feature"], mine["before"], mine["after"], strict=True)
    return sorted(cells, key=lambda cell: cell[0] in explanation._context.derived)


def row_label(explanation: Explanation, position: int) -> str:
    label = explanation.original.index[position]
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def describe(
    explanation: Explanation, position: int, rank: int, labels: Mapping[Any, str] | None
) -> str:
    options, context = options_of(explanation, position), explanation._context
    names = {name: str(name) for name in explanation.original.columns}
    for name in labels or {}:
        if name not in names:
            raise unknown("feature", name, names, "labels")
    head = f"Row {row_label(explanation, position)}:"
    if options.empty:
        return f"{head} {_NO_ANSWER[explanation.status.iloc[position]]} for {context.condition}"
    if rank not in options.index:
        raise IndexError(
            f"rank is {brief(rank)}, and this row has the ranks {options.index.tolist()}."
        )
    lines = sentences(explanation, position, rank, names | dict(labels or {}))
    if not options["plausible"][rank]:
        lines.append("Note: the result is unlike the training rows")
    return "\n- ".join([f"{head} to reach {context.condition}", *lines])


def sentences(
    explanation: Explanation, position: int, rank: int, names: dict[Any, str]
) -> list[str]:
    context, lines = explanation._context, []
    cells = changes_of(explanation, position, rank)
    for feature, before, after in cells:
        group = next((group for group in context.groups if feature in group), None)
        if group is None:
            lines.append(_sentence(context, feature, names[feature], before, after))
        elif after:
            off = [names[name] for name, _, now in cells if name in group and not now]
            lines.append(f"Switch {''.join(f'from {name} ' for name in off)}to {names[feature]}")
        elif not any(now for name, _, now in cells if name in group):
            lines.append(f"Switch off {names[feature]}")
    return lines


def _sentence(context: Context, feature: Any, name: str, before: Any, after: Any) -> str:
    direction = _direction(context.categories.get(feature), before, after)
    move = f"from {shown(before)} to {shown(after)}"
    if feature in context.derived:
        return f"As a result, {name} {('changes', 'rises', 'falls')[direction]} {move}"
    if pd.isna(before):
        return f"Supply {name}, which is missing, as {shown(after)}"
    return f"{('Change', 'Raise', 'Lower')[direction]} {name} {move}"


def _direction(category: Feature | None, before: Any, after: Any) -> int:
    if pd.isna(before):
        return 0
    if category is None:
        return 1 if float(after) > float(before) else -1
    if (
        category.tiers is None
        or before not in category.levels
        or isinstance(after, bool | np.bool_)
    ):
        return 0
    was, now = (category.tiers[category.levels.index(level)] for level in (before, after))
    return int(np.sign(now - was))


def as_html(explanation: Explanation) -> str:
    lines: list[str] = []
    n_shown = 0
    for position in _positions_to_show(explanation):
        if len(lines) < _HTML_LINES:
            lines += _html_row(explanation, int(position))
            n_shown += 1
    head = "".join(_cell(t, "th") for t in ("row", "rank", "feature", "before", "after", "outcome"))
    n_more = len(explanation.status) - n_shown
    more = f"<p>{n_more} more rows are in <code>to_frame()</code>.</p>" if n_more else ""
    # The classes keep notebooks from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(headline(explanation))}</p>'
        f'<table style="border-collapse:collapse"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(lines)}</tbody></table>{more}</div>"
    )


def _positions_to_show(explanation: Explanation) -> np.ndarray:
    needless = (explanation.status == "already_target").to_numpy()
    return np.sort(np.argsort(needless, kind="stable")[:_HTML_ROWS])


def _html_row(explanation: Explanation, position: int) -> list[str]:
    label, options = row_label(explanation, position), options_of(explanation, position)
    rule = '<tr style="border-top:1px solid #8888">'
    if options.empty:
        note = _cell(_NO_ANSWER[explanation.status.iloc[position]], span='colspan="5"')
        return [f"{rule}{_cell(label, 'th')}{note}</tr>"]
    lines = []
    for rank, option in options.iterrows():
        cells = changes_of(explanation, position, rank)
        span = f'rowspan="{len(cells)}"'
        for k, (feature, before, after) in enumerate(cells):
            follows = " (follows)" * (feature in explanation._context.derived)
            line = _cell(f"{feature}{follows}") + _cell(shown(before)) + _cell(shown(after))
            if k == 0:
                start = _cell("" if rank else label, "th", span) + _cell(str(rank), span=span)
                line = start + line + _cell(outcome_text(option), span=span)
            lines.append(f"{rule if k == 0 else '<tr>'}{line}</tr>")
    return lines


def outcome_text(option: pd.Series) -> str:
    result = f"probability {option['probability_before']:.3f} → {option['probability']:.3f}"
    if pd.isna(option["probability"]):
        prediction = option["prediction"]
        result = (
            f"prediction {f'{prediction:.6g}' if isinstance(prediction, float) else prediction}"
        )
    return f"cost {option['cost']:.2f}, {result}" + ("" if option["plausible"] else ", unusual")


def _cell(text: str, tag: str = "td", span: str = "") -> str:
    style = "text-align:left;vertical-align:top;padding:2px 10px;white-space:pre-wrap"
    return f'<{tag} {span} style="{style}">{escape(text)}</{tag}>'
