"""An explanation in words."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief, check_number
from .._tables.format_strings import percent
from .lines import goal_text, lines_of
from .record import STATUSES, Record, options_of, row_label
from .wording import Wording


def headline(explanation: Record) -> str:
    counts = explanation.status.value_counts()
    tally = ", ".join(f"{counts.get(status, 0)} {status}" for status in STATUSES)
    n_rows = len(explanation.status)
    return f"{explanation._context.condition}; {n_rows} row{'s' * (n_rows != 1)}: {tally}"


def hint(explanation: Record) -> str | None:
    if explanation._context.terms["rules"]:
        return None
    return 'With no rules, any column may move either way. Start from constraints="draft".'


def title(explanation: Record, position: int, wording: Wording) -> str:
    goal = goal_text(explanation._context.goals[position], wording)
    status = explanation.status.iloc[position]
    return wording.say(status, row=row_label(explanation, position), goal=goal)


def describe_all(explanation: Record, rank: int | str, wording: Wording) -> str:
    """Every row that needs a change. One that has options, but none of this rank, is left out."""
    if rank != "all":
        check_number("rank", rank, 0, whole=True)
    needy = np.flatnonzero(explanation.status != "already_target")
    texts = []
    for position in needy.tolist():
        n_options = len(options_of(explanation, position))
        if not n_options or rank == "all" or int(rank) < n_options:
            texts.append(describe(explanation, position, rank, wording))
    return "\n\n".join(texts) if len(needy) else wording.say("nobody")


def describe(explanation: Record, position: int, rank: int | str, wording: Wording) -> str:
    options = options_of(explanation, position)
    ranks = list(range(len(options)))
    if options and rank != "all" and rank not in ranks:
        raise IndexError(
            f"rank is {brief(rank)}, and this row has the ranks {ranks}. Give one of those, or "
            "'all'."
        )
    texts = [title(explanation, position, wording)]
    for each in ranks if rank == "all" or not options else [int(rank)]:
        if rank == "all":
            texts.append(wording.say("option", number=each + 1))
        lines = lines_of(explanation, (position, each), wording)
        steps = [] if any(line.is_own for line in lines) else [wording.say("no_action")]
        steps += [line.noted for line in lines] + caveats(options[each], wording)
        texts += [f"- {step}" for step in steps]
    return "\n".join(texts)


def is_fragile(option: dict[str, Any], wording: Wording) -> bool:
    """Whether fewer retrained models accept it than `robustness` asks for."""
    return bool(option["survival"] < (wording.context.terms["robustness"] or 0))


def caveats(option: dict[str, Any], wording: Wording) -> list[str]:
    notes = [wording.say("unusual")] if option["plausible"] is False else []
    if is_fragile(option, wording):
        share = wording.context.terms["robustness"]
        shares = {"survival": percent(option["survival"]), "robustness": percent(share)}
        notes.append(wording.say("fragile", **shares))
    return notes


def outcome_text(option: dict[str, Any]) -> str:
    prediction = option["prediction"]
    if not pd.isna(option["probability"]):
        result = f"probability {option['probability_before']:.3f} → {option['probability']:.3f}"
    elif isinstance(prediction, float):
        result = f"prediction {option['prediction_before']:.6g} → {prediction:.6g}"
    else:
        result = f"prediction {prediction}"
    return f"cost {option['cost']:.2f}, {result}" + ", unusual" * (option["plausible"] is False)
