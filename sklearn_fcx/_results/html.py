"""An explanation as a notebook shows it."""

from __future__ import annotations

from html import escape

import numpy as np

from .lines import Line, lines_of
from .record import Record, options_of, row_label
from .text import headline, hint, outcome_text, title
from .wording import Wording

_HTML_ROWS = 10
_HTML_LINES = 60
_CELL_STYLE = "text-align:left;vertical-align:top;padding:2px 10px;white-space:pre-wrap"
_CONSEQUENCE_STYLE = ";font-style:italic;opacity:0.7"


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
    table = (
        f'<table style="border-collapse:collapse"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(lines)}</tbody></table>"
    )
    note = f"<p>{escape(text)}</p>" if (text := hint(explanation)) else ""
    return in_notebook(headline(explanation), note + table + more)


def in_notebook(text: str, html: str) -> str:
    # The classes keep notebooks from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(text)}</p>{html}</div>'


def _positions_to_show(explanation: Record) -> np.ndarray:
    needless = (explanation.status == "already_target").to_numpy()
    return np.sort(np.argsort(needless, kind="stable")[:_HTML_ROWS])


def _html_row(explanation: Record, position: int) -> list[str]:
    label = row_label(explanation, position)
    options = options_of(explanation, position)
    wording = Wording(explanation._context)
    rule = '<tr style="border-top:1px solid #8888">'
    if not options:
        note = _cell(title(explanation, position, wording), span='colspan="5"')
        return [f"{rule}{_cell(label, 'th')}{note}</tr>"]
    condition = str(explanation._context.goals[position])
    goal = "" if condition == explanation._context.condition else f"{condition}: "
    lines = []
    for rank, option in enumerate(options):
        parts = list(map(_line_cells, lines_of(explanation, (position, rank), wording)))
        span = f'rowspan="{len(parts)}"'
        for k, line in enumerate(parts):
            if k == 0:
                start = _cell("" if rank else label, "th", span) + _cell(str(rank), span=span)
                line = start + line + _cell(goal + outcome_text(option), span=span)
            lines.append(f"{rule if k == 0 else '<tr>'}{line}</tr>")
    return lines


def _line_cells(line: Line) -> str:
    """The name and both ends; or the sentence, if that says more."""
    style = "" if line.is_own else _CONSEQUENCE_STYLE
    if line.ends is None or line.noted != line.text:
        return _cell(line.noted, span='colspan="3"', style=style)
    return "".join(_cell(text, style=style) for text in (line.marked_name, *line.ends))


def _cell(text: str, tag: str = "td", span: str = "", style: str = "") -> str:
    return f'<{tag} {span} style="{_CELL_STYLE}{style}">{escape(text)}</{tag}>'
