"""A letter for each person who is declined."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._explainer import FCXCounterfactualExplainer
from .._explaining.task import Task
from .._messages import check_number
from .._results.explanation import Explanation
from .._results.lines import lines_of
from .._results.record import options_of
from .._results.values import is_flag
from .._results.wording import Wording
from ..constraints import Derived
from ._checks import task_behind
from ._obstacles.obstacles import Obstacles, as_sentences, has_words
from ._obstacles.trials import has_no_answer, with_progress
from ._reasons.reasons import features_by_reason, principal_reasons

_COLUMNS = ["status", "reasons", "options", "obstacle", "text"]
_ROWS_AT_ONCE = 2000


def notices(
    explainer: FCXCounterfactualExplainer,
    explanation: Explanation,
    *,
    n_reasons: int = 4,
    groups: Mapping[Any, Any] | None = None,
) -> pd.DataFrame:
    """Write to each declined person: the reasons, and then the options or what stands in the way.

    A notice holds no probability, and none of the changes that only follow from a person's own. It
    uses the settings of the call that made the explanation, and the words of
    :meth:`~sklearn_fcx.Explanation.with_words`. It is not legal advice.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        The one that made the explanation.
    explanation : Explanation
        From ``explain``.
    n_reasons : int, default=4
        The most reasons from the model. Failed knock-outs come on top.
    groups : dict, default=None
        As in :func:`reasons`.

    Returns
    -------
    DataFrame
        For the rows that need a change, by ``position``: the ``status``; a tuple of ``reasons``,
        with the failed knock-outs first; a tuple of ``options``; for a row with none, the
        ``obstacle``; and the whole letter as ``text``.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import notices
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, max_epochs=0)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> explanation = explainer.explain(X).with_words(labels={"hours": "your hours"})
    >>> print(notices(explainer, explanation)["text"][2])
    We cannot accept your application at present. The main reasons:
    - your hours (too low)
    <BLANKLINE>
    This would be enough, if nothing else changes:
    Raise your hours from 30 to 35.
    """
    task = task_behind(explainer, explanation)
    n_reasons = check_number("n_reasons", n_reasons, 1, whole=True)
    positions = np.flatnonzero(explanation.status != "already_target")
    return notices_for(task, explanation, positions, n_reasons, groups)


@dataclass(frozen=True)
class _Reason:
    name: str
    line: str  # as the letter has it
    is_fixed: bool = False  # nothing that the person may do would change it


def notices_for(
    task: Task, explanation: Explanation, positions: np.ndarray, n_reasons: int, groups: Any
) -> pd.DataFrame:
    by_reason = features_by_reason(task, groups)
    wording = Wording(explanation._context)
    status = explanation.status.to_numpy()
    overall = wording.say("reason_overall")
    lines = []
    for start in with_progress(task, range(0, len(positions), _ROWS_AT_ONCE), "Writing notices"):
        part = positions[start : start + _ROWS_AT_ONCE]
        reasons = _knock_outs(task, part, wording)
        table = principal_reasons(task, part, by_reason, None, n_reasons)
        for (position, _), line in zip(table.index, table.to_dict("records"), strict=True):
            reasons[position].append(_model_reason(task, line, by_reason, wording))
        obstacles = Obstacles(task, part[has_no_answer(status[part])], wording).texts
        for position in part.tolist():
            own = reasons[position] or [_Reason(overall, overall)]
            own = list({reason.name: reason for reason in own}.values())
            lines.append(_notice(explanation, position, own, obstacles.get(position), wording))
    return pd.DataFrame(lines, pd.Index(positions, name="position"), _COLUMNS, dtype=object)


def _knock_outs(task: Task, positions: np.ndarray, wording: Wording) -> dict[int, list[_Reason]]:
    reasons: dict[int, list[_Reason]] = {position: [] for position in positions.tolist()}
    rules = task.request.rules
    if any(rule._is_knock_out for rule in rules.rules):
        for place, fails in task.bind(positions).failed_knock_outs().items():
            rule = rules.as_given[place]
            is_named = has_words(rule, wording)
            name = wording.name(rule._label) if is_named else wording.say("reason_rule")
            for position in positions[fails].tolist():
                reasons[position].append(_Reason(name, name))
    return reasons


def _model_reason(
    task: Task, line: dict[str, Any], by_reason: dict[Any, list[int]], wording: Wording
) -> _Reason:
    """A quantity also says which way it hurts, unless the steps on offer only go that way too."""
    reason, value, is_fixed = line["reason"], line["value"], not line["move"]
    feature = task.table.schema.features[by_reason[reason][0]]
    if reason != feature.name or isinstance(value, tuple):
        return _Reason(wording.name(reason), wording.name(reason), is_fixed)
    name = wording.name(value if feature.kind == "group" and value is not None else reason)
    if reason not in wording.context.words.labels and (parts := _parts_of(task, reason)):
        # A ratio with no label is the lender's own, so its parts are named.
        name = wording.joined("and", map(wording.name, parts))
        name = wording.say("reason_together", reasons=name) if len(parts) > 1 else name
        return _Reason(name, name, is_fixed)
    is_quantity = (
        feature.is_number
        and not is_flag(feature)
        and pd.notna(value)
        and value not in feature.codes
    )
    key = None
    if feature.kind != "group" and pd.isna(value):
        key = "reason_missing"
    elif is_quantity and (line["actionable"] or is_fixed):
        key = "reason_high" if value > line["typical"] else "reason_low"
    return _Reason(name, wording.say(key, reason=name) if key else name, is_fixed)


def _parts_of(task: Task, name: Any) -> list[Any]:
    """The columns that a `Derived` text is worked out from; none for any other column."""
    facts = task.request.rules.facts
    features = facts.schema.features
    for rule in task.request.rules.rules:
        if isinstance(rule, Derived) and rule.feature == name and rule._is_text:
            read = [features[j].name for j in facts.read_by(rule.function) if j < len(features)]
            nested = [_parts_of(task, part) or [part] for part in read if part != name]
            return list(dict.fromkeys(part for parts in nested for part in parts))
    return []


def _notice(
    explanation: Explanation,
    position: int,
    reasons: list[_Reason],
    obstacle: str | None,
    wording: Wording,
) -> list[Any]:
    """The line of the table."""
    status = explanation.status.iloc[position]
    listed = "\n".join(f"- {reason.line}" for reason in reasons)
    options, assumptions = _options(explanation, position, wording)
    if options:
        key = "letter_options" if len(options) > 1 else "letter_option"
        text = wording.say(key, reasons=listed, options=_laid_out(options, assumptions, wording))
    else:
        sentences = [obstacle or wording.say(f"obstacle_{status}")]
        if obstacle is None and (fixed := [reason.name for reason in reasons if reason.is_fixed]):
            sentences.append(wording.say("obstacle_fixed", reasons=wording.joined("notes", fixed)))
        obstacle = wording.say("sentence", text=wording.joined("sentences", sentences))
        text = wording.say("letter_obstacle", reasons=listed, obstacle=obstacle)
    return [status, tuple(reason.name for reason in reasons), tuple(options), obstacle, text]


def _options(
    explanation: Explanation, position: int, wording: Wording
) -> tuple[list[str], list[str]]:
    """For each option, what the person does, and what is assumed to happen meanwhile."""
    options, assumptions = [], []
    for rank in range(len(options_of(explanation, position))):
        lines = lines_of(explanation, (position, rank), wording)
        own = [line for line in lines if line.is_own]
        assumed = [line for line in lines if line.is_assumed]
        options.append(as_sentences(own, wording) if own else wording.say("no_action"))
        assumptions.append(as_sentences(assumed, wording) if assumed else "")
    return options, assumptions


def _laid_out(options: list[str], assumptions: list[str], wording: Wording) -> str:
    """An assumption that all the options share stands once, below them."""
    shared = assumptions[0] if len(set(assumptions)) == 1 else ""
    lines = []
    for number, (option, own) in enumerate(zip(options, assumptions, strict=True), 1):
        text = wording.joined("sentences", [option, own]) if own != shared else option
        key = "letter_line" if len(options) > 1 else "sentence"
        lines.append(wording.say(key, number=number, option=text, text=text))
    return "\n".join([*lines, "", wording.say("sentence", text=shared)] if shared else lines)
