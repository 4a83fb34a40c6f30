"""An explanation as a notebook shows it."""

from __future__ import annotations

from html import escape

import numpy as np

from .record import Record, changes_of, options_of, row_label
from .text import NO_ANSWER, headline, outcome_text, shown

_HTML_ROWS = 10
_HTML_LINES = 60


def as_html(explanation: Record) -> str:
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


def _positions_to_show(explanation: Record) -> np.ndarray:
    needless = (explanation.status == "already_target").to_numpy()
    return np.sort(np.argsort(needless, kind="stable")[:_HTML_ROWS])


def _html_row(explanation: Record, position: int) -> list[str]:
    label, options = row_label(explanation, position), options_of(explanation, position)
    rule = '<tr style="border-top:1px solid #8888">'
    if options.empty:
        note = _cell(NO_ANSWER[explanation.status.iloc[position]], span='colspan="5"')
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


def _cell(text: str, tag: str = "td", span: str = "") -> str:
    style = "text-align:left;vertical-align:top;padding:2px 10px;white-space:pre-wrap"
    return f'<{tag} {span} style="{style}">{escape(text)}</{tag}>'
