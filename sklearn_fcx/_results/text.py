"""An explanation in words."""

from __future__ import annotations

import pandas as pd

from .._messages import brief
from .action_words import annotated_text_of
from .record import STATUSES, Record, changes_of, comes_first, options_of, row_label, taken_in
from .wording import Wording

NO_ANSWER = {
    "already_target": "no change is needed",
    "impossible": "no allowed change is enough",
    "not_found": "no change was found",
}


def headline(explanation: Record) -> str:
    counts = explanation.status.value_counts()
    tally = ", ".join(f"{counts.get(status, 0)} {status}" for status in STATUSES)
    n_rows = len(explanation.status)
    return f"{explanation._context.condition}; {n_rows} row{'s' * (n_rows != 1)}: {tally}"


def title(explanation: Record, position: int) -> str:
    condition = explanation._context.conditions[position]
    return f"Row {row_label(explanation, position)}: to reach {condition}"


def describe(explanation: Record, position: int, rank: int | str, wording: Wording) -> str:
    options = options_of(explanation, position)
    if options.empty:
        reason = NO_ANSWER[explanation.status.iloc[position]]
        condition = explanation._context.conditions[position]
        return f"Row {row_label(explanation, position)}: {reason} for {condition}"
    if rank != "all" and rank not in options.index:
        raise IndexError(
            f"rank is {brief(rank)}, and this row has the ranks {options.index.tolist()}. "
            "Give one of those, or 'all'."
        )
    lines = [title(explanation, position)]
    for each in options.index if rank == "all" else [int(rank)]:
        if rank == "all":
            lines.append(f"Option {each + 1}")
        actions = taken_in(explanation, position, each)
        changes = changes_of(explanation, position, each)
        sentences = wording.sentences([c for c in changes if comes_first(c, actions)])
        sentences += [annotated_text_of(taken, wording) for taken in actions]
        sentences += wording.sentences([c for c in changes if not comes_first(c, actions)])
        lines += [f"- {line}" for line in [*sentences, *_caveats(explanation, options.loc[each])]]
    return "\n".join(lines)


def _caveats(explanation: Record, option: pd.Series) -> list[str]:
    notes = [] if option["plausible"] else ["Note: the result is unlike the training rows"]
    share = explanation._context.robustness
    if share is not None and option["survival"] < share:
        notes.append(
            f"Note: about {option['survival']:.0%} of retrained models would accept this, "
            f"short of the {share:.0%} asked for"
        )
    return notes


def outcome_text(option: pd.Series) -> str:
    prediction = option["prediction"]
    if not pd.isna(option["probability"]):
        result = f"probability {option['probability_before']:.3f} → {option['probability']:.3f}"
    elif isinstance(prediction, float):
        result = f"prediction {option['prediction_before']:.6g} → {prediction:.6g}"
    else:
        result = f"prediction {prediction}"
    return f"cost {option['cost']:.2f}, {result}" + ("" if option["plausible"] else ", unusual")
