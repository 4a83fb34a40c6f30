"""A letter for each person who is declined."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._explainer import FCXCounterfactualExplainer
from .._explaining.task import Task
from .._messages import check_number
from .._results.explanation import Explanation
from .._results.lines import Line, lines_of
from .._results.record import options_of
from .._results.text import is_fragile
from .._results.wording import Wording
from ._checks import require_target, task_behind
from ._obstacles.obstacles import Obstacles, as_sentences, has_words
from ._obstacles.trials import has_no_answer, progress_bar
from ._reasons.reasons import features_by_reason, principal_reasons

_COLUMNS = ["status", "reasons", "options", "obstacle", "text"]
_ROWS_AT_ONCE = 2000
_WAYS = {1.0: "reason_high", -1.0: "reason_low"}


def notices(
    explainer: FCXCounterfactualExplainer,
    explanation: Explanation,
    *,
    n_reasons: int = 4,
    groups: Mapping[Any, Any] | None = None,
) -> pd.DataFrame:
    """Write to each declined person: the reasons, and then the options or what stands in the way.

    A notice holds no probability, and of what follows from a person's steps only the effects that
    are not sure. It uses the settings of the call that made the explanation, and the words of
    :meth:`~sklearn_fcx.Explanation.with_words`. With ``annotate=True`` in that call, a step also
    says where it stops working. A notice is not legal advice.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        The one that made the explanation.
    explanation : Explanation
        From ``explain``, with a ``target``.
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
    require_target(task, "notices")
    n_reasons = check_number("n_reasons", n_reasons, 1, whole=True)
    positions = np.flatnonzero(explanation.status != "already_target")
    return notices_for(task, explanation, positions, n_reasons, groups)


@dataclass(frozen=True)
class _Reason:
    name: str
    line: str  # as the letter has it
    is_fixed: bool = False  # nothing that the person may do would change it
    columns: frozenset[str] = frozenset()  # those that it names
    is_ratio: bool = False  # it is about a derived column, and `columns` are its parts

    def repeats(self, other: _Reason) -> bool:
        """A ratio that is named by its parts has the same cause as any one of those."""
        is_nested = self.columns <= other.columns or other.columns <= self.columns
        has_same_cause = (self.is_ratio or other.is_ratio) and self.columns and other.columns
        return self.name == other.name or bool(has_same_cause and is_nested)


def notices_for(
    task: Task, explanation: Explanation, positions: np.ndarray, n_reasons: int, groups: Any
) -> pd.DataFrame:
    by_reason = features_by_reason(task, groups)
    wording = Wording(explanation._context, is_for_public=True)
    status = explanation.status.to_numpy()
    overall = wording.say("reason_overall")
    lines = []
    with progress_bar(task, len(positions), "Writing notices") as bar:
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            part = positions[start : start + _ROWS_AT_ONCE]
            reasons = _knock_outs(task, part, wording)
            table = principal_reasons(task, part, by_reason, None, n_reasons)
            for (position, _), line in zip(table.index, table.to_dict("records"), strict=True):
                reasons[position].append(_model_reason(task, line, by_reason, wording))
            obstacles = Obstacles(task, part[has_no_answer(status[part])], wording).texts
            for position in part.tolist():
                own = _without_repeats(reasons[position]) or [_Reason(overall, overall)]
                lines.append(_notice(explanation, position, own, obstacles.get(position), wording))
            bar.update(len(part))
    return pd.DataFrame(lines, pd.Index(positions, name="position"), _COLUMNS, dtype=object)


def _without_repeats(reasons: list[_Reason]) -> list[_Reason]:
    kept: list[_Reason] = []
    for reason in reasons:
        if not any(map(reason.repeats, kept)):
            kept.append(reason)
    return kept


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
    reason, value, is_fixed = line["reason"], line["value"], line["is_fixed"]
    faults = line["faults"] if line["actionable"] or is_fixed else {}
    features = task.table.schema.features
    among = by_reason[reason]
    feature = features[among[0]]

    def directed(name: str, way: float | None) -> str:
        return wording.say(_WAYS[way], reason=name) if way else name

    def listed(some: list[int]) -> str:
        named = (directed(wording.name(features[j].name), faults.get(j)) for j in some)
        return wording.joined("and", named)

    if reason != feature.name or len(among) > 1:
        name = wording.name(reason)
        blamed = [j for j in among if j in faults]
        if len(ways := {faults[j] for j in blamed}) > 1:
            return _Reason(
                name, wording.say("reason_parts", reason=name, parts=listed(blamed)), is_fixed
            )
        return _Reason(name, directed(name, next(iter(ways), None)), is_fixed)

    parts = task.request.rules.facts.parts.get(among[0])
    if parts and reason not in wording.context.words.labels:
        # A ratio with no label is the lender's own, so its parts are named.
        names = [wording.name(features[j].name) for j in parts]
        name, text = wording.joined("and", names), listed(parts)
        if len(parts) > 1:
            name, text = (wording.say("reason_together", reasons=each) for each in (name, text))
        return _Reason(name, text, is_fixed, frozenset(names), is_ratio=True)

    name = wording.name(value if feature.kind == "group" and value is not None else reason)
    text = directed(name, faults.get(among[0]))
    if feature.kind != "group" and pd.isna(value):
        text = wording.say("reason_missing", reason=name)
        if parts:  # it is unknown because a part is
            names = [wording.name(features[j].name) for j in parts]
            return _Reason(name, text, is_fixed, frozenset(names), is_ratio=True)
    return _Reason(name, text, is_fixed, frozenset([name]))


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
    for rank, details in enumerate(options_of(explanation, position)):
        lines = lines_of(explanation, (position, rank), wording)
        own = [replace(line, text=line.bounded) for line in lines if line.is_own]
        assumed = [line for line in lines if line.is_assumed]
        sentences = [as_sentences(own, wording) if own else wording.say("no_action")]
        sentences += [_expectation(line, wording) for line in lines if line.is_expected]
        if is_fragile(details, wording):
            sentences.append(wording.say("letter_fragile"))
        options.append(wording.joined("sentences", sentences))
        assumptions.append(as_sentences(assumed, wording) if assumed else "")
    return options, assumptions


def _expectation(line: Line, wording: Wording) -> str:
    """An option rests on this effect, which is not sure. So the person must know of it."""
    if line.ends is None:
        return as_sentences([line], wording)
    return wording.say("letter_expected", name=line.name, before=line.ends[0], after=line.ends[1])


def _laid_out(options: list[str], assumptions: list[str], wording: Wording) -> str:
    """An assumption that all the options share stands once, below them."""
    shared = assumptions[0] if len(set(assumptions)) == 1 else ""
    lines = []
    for number, (option, own) in enumerate(zip(options, assumptions, strict=True), 1):
        text = wording.joined("sentences", [option, own]) if own != shared else option
        key = "letter_line" if len(options) > 1 else "sentence"
        lines.append(wording.say(key, number=number, option=text, text=text))
    return "\n".join([*lines, "", wording.say("sentence", text=shared)] if shared else lines)
