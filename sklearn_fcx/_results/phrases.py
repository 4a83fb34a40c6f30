"""Every fixed phrase of `describe`, common actions and notices, and the check of a replacement."""

from __future__ import annotations

from typing import Any

from .._messages import unknown
from .._tables.format_strings import pieces_of

_DECLINED = "We cannot accept your application at present. The main reasons:\n{reasons}\n\n"

PHRASES: dict[str, str] = {
    # The heading of a row, by its status.
    "found": "Row {row}: to reach {goal}",
    "already_target": "Row {row}: no change is needed for {goal}",
    "impossible": "Row {row}: no allowed change is enough for {goal}",
    "not_found": "Row {row}: no change was found for {goal}",
    "nobody": "No row needs a change.",
    "option": "Option {number}",
    # The goal.
    "goal_class": "prediction = {classes}",
    "goal_probability": "P({classes}) >= {cutoff}",
    "goal_moving": "P({classes}) >= the cut-off for the changed row",
    "goal_at_least": "prediction >= {low}",
    "goal_at_most": "prediction <= {high}",
    "goal_between": "prediction >= {low} and prediction <= {high}",
    "goal_any": "any prediction",
    "goal_headroom": "{goal}, with headroom {headroom}",
    # What the person does.
    "raise": "Raise {name} from {before} to {after}",
    "lower": "Lower {name} from {before} to {after}",
    "change": "Change {name} from {before} to {after}",
    "supply": "Supply {name}, which is missing, as {after}",
    "switch": "Switch from {before} to {after}",
    "switch_on": "Switch to {name}",
    "switch_off": "Switch off {name}",
    "action": "{name}: {amount}",
    "no_action": "Come back later, with no change of your own",
    # What happens besides.
    "rises": "As a result, {name} rises from {before} to {after}",
    "falls": "As a result, {name} falls from {before} to {after}",
    "changes": "As a result, {name} changes from {before} to {after}",
    "meanwhile": "We assume that meanwhile {name} goes from {before} to {after}",
    # Notes on a step or an option.
    "noted": "{step} ({notes})",
    "notes": "{first}; {second}",
    "role_rule": "a rule needs this, not the decision",
    "role_invariant": "a cheaper change would not fit the other values",
    "role_plausibility": "the decision does not need this, but it keeps the result realistic",
    "range": "{low} to {high}",
    "range_named": "{name} at {values}",
    "works": "{values} works",
    "works_in_steps": "{values} works, in steps of {step}",
    "no_further": "going further may not work",
    "unusual": "Note: the result is unlike the training rows",
    "fragile": (
        "Note: {survival} of the retrained models accept this, short of the {robustness} asked for"
    ),
    # Values and lists.
    "missing": "missing",
    "exactly": "{rounded} (exactly {exact})",
    "or": "{first} or {second}",
    "and": "{first} and {second}",
    # Common actions.
    "common_served": (
        "{served} of the {rows} rows that need a change are served, at a mean cost of {cost}."
    ),
    "common_unserved": "0 of the {rows} rows that need a change are served.",
    "common_action": "Action {number}, for {rows} rows:",
    "common_action_one": "Action {number}, for 1 row:",
    "raise_by": "Raise {name} by {amount}",
    "lower_by": "Lower {name} by {amount}",
    "raise_to": "Raise {name} to at least {after}",
    "lower_to": "Lower {name} to at most {after}",
    "set": "Set {name} to {after}",
    "fill": "Supply {name}, if it is missing, as {after}",
    # Notices.
    "letter_options": (
        _DECLINED + "Any one of these options would be enough, if nothing else changes:\n{options}"
    ),
    "letter_option": _DECLINED + "This would be enough, if nothing else changes:\n{options}",
    "letter_obstacle": _DECLINED + "{obstacle}",
    "letter_expected": "We expect that {name} then goes from {before} to {after}",
    "letter_fragile": "This option is less certain to last, as our assessment may change",
    "letter_line": "Option {number}: {option}.",
    "sentences": "{first}. {second}",
    "sentence": "{text}.",
    "reason_high": "{reason} (too high)",
    "reason_low": "{reason} (too low)",
    "reason_missing": "{reason} (not known to us)",
    "reason_rule": "You do not meet one of our fixed conditions",
    "reason_together": "{reasons}, taken together",
    "reason_parts": "{reason}: {parts}",
    "reason_overall": "Your details, taken together",
    "obstacle_step": (
        "We have no option to offer you. This would be enough, but it goes beyond our limits: "
        "{step}"
    ),
    "obstacle_steps": (
        "We have no option to offer you. Together with other steps this would be enough, but it "
        "goes beyond our limits: {step}"
    ),
    "obstacle_rule": "We have no option to offer you, because of this condition: {rule}",
    "obstacle_floor": (
        "Some changes would only just be enough today. They might not be by the time that you had "
        "made them, so we do not advise any"
    ),
    "obstacle_tolerance": (
        "Some changes would be enough only if all that follows from them went as we expect. We "
        "cannot be sure of that, so we do not advise any"
    ),
    "obstacle_impossible": "The steps that we can suggest would not be enough, even together",
    "obstacle_not_found": "Among the steps that we can suggest, we found none that would be enough",
    "obstacle_fixed": "None of them would change the following: {reasons}",
}


def check_phrase(key: Any, phrase: Any) -> None:
    """A phrase may leave out a field, or move it. Its fields are text, and take no format."""
    if key not in PHRASES:
        raise unknown("phrase", key, PHRASES, "phrases")
    where = f"phrases[{key!r}]"
    known = [piece.field for piece in pieces_of(PHRASES[key], where) if piece.field]
    for _, field, spec in pieces_of(phrase, where):
        if field is not None and (spec or field not in known):
            raise unknown("field", f"{field}:{spec}" if spec else field, known, where)
