"""What a call's answers were found under, as a JSON reply stores it and as `check` reads it.

A reply lists the arguments under the key "call". Replies of earlier releases have only the texts
of their goal and rules, from which the arguments are rebuilt where those texts suffice.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .._explaining.task import Task
from .._messages import brief
from .._problem.rule import Rule
from .call import as_source, from_source
from .from_json import reading_a_reply

_CLASSES = re.compile(r"prediction = (?P<classes>.*)|P\((?P<of>.*?)\) >= (?P<cutoff>.*)", re.S)
_DEFINITIONS = ("Derived(", "Follows(", "Meanwhile(")  # what follows is worked out anew
_INTERVAL = re.compile(r"(prediction >= (?P<low>.*?))?( and )?(prediction <= (?P<high>.*))?", re.S)


def stored_call(task: Task) -> dict[str, str]:
    """By argument, its Python text. A function for the goal is stored as its results."""

    def resolved(value: Any) -> Any:
        return task.per_row.numbers(value, "The goal") if callable(value) else value

    settings = task.settings
    target = settings.target
    arguments = {
        "target": tuple(map(resolved, target)) if isinstance(target, tuple | list) else target,
        "threshold": resolved(settings.threshold),
        "constraints": settings.rules_of_call,
        "costs": settings.costs_of_call,
    }
    return {name: as_source(value) for name, value in arguments.items()}


def with_stored_arguments(
    given: dict[str, Any], reply: dict[str, Any], classes: np.ndarray | None, rules: list[Rule]
) -> dict[str, Any]:
    """The arguments of `check`, with the reply's own for those that were not `given`.

    `classes` and `rules` are those of the explainer today.
    """
    arguments = dict(given)
    with reading_a_reply():
        stored = reply.get("call") or _rebuilt_call(reply, classes, rules)
        for name in ("target", "threshold", "constraints", "costs"):
            if name not in given:
                arguments[name] = _read(name, stored[name])
    has_new_target = "target" in given and as_source(given["target"]) != stored["target"]
    if has_new_target and "threshold" not in given and arguments["threshold"] is not None:
        raise ValueError(
            "The reply's threshold was set for another target. With a new target, also pass a "
            "threshold, or threshold=None."
        )
    return arguments


def _read(name: str, source: str) -> Any:
    try:
        return from_source(source)
    except ValueError:
        nothing = {"constraints": "[]", "costs": "{}"}.get(name, "None")
        raise ValueError(
            f"The reply was made with {name}={brief(source)[1:-1]}, which cannot be rebuilt from "
            f"its text. Pass {name}= to check again, or {name}={nothing} to do without."
        ) from None


def _rebuilt_call(
    reply: dict[str, Any], classes: np.ndarray | None, rules: list[Rule]
) -> dict[str, str]:
    texts = [row.get("condition", reply["condition"]) for row in reply["rows"]]
    goals = [text.partition(", with headroom")[0] for text in texts or [reply["condition"]]]
    target, threshold = _interval_of(goals) if classes is None else _classes_of(goals, classes)

    # An action that the explainer no longer has is reported as withdrawn.
    options = [option for row in reply["rows"] for option in row["counterfactuals"]]
    known = {rule._name or repr(rule) for rule in rules}
    known |= {action["action"] for option in options for action in option.get("actions", [])}
    gone = [text for text in reply.get("rules", []) if text not in known]
    gone = [text for text in gone if not text.startswith(("Action(", *_DEFINITIONS))]
    return {
        "target": target,
        "threshold": threshold,
        "constraints": f"[{', '.join(gone)}]",
        "costs": "{}",
    }


def _classes_of(goals: list[str], classes: np.ndarray) -> tuple[str, str]:
    matches = [_CLASSES.fullmatch(goal) for goal in goals]
    named = {match and (match["classes"] or match["of"]) for match in matches}
    by_text = {str(label): label for label in classes.tolist()}
    text = str(next(iter(named)))
    names = [text] if text in by_text else text.split(" or ")
    cutoffs = [match["cutoff"] for match in matches if match]
    if len(named) > 1 or not set(names) <= set(by_text):
        is_flipped = None not in named and not any(cutoffs)
        return "None" if is_flipped else text, "None"
    labels = [by_text[name] for name in names]
    return as_source(labels[0] if len(labels) == 1 else set(labels)), _by_row(cutoffs)


def _interval_of(goals: list[str]) -> tuple[str, str]:
    matches = [match for goal in goals if (match := _INTERVAL.fullmatch(goal))]
    if len(matches) < len(goals):
        return goals[0], "None"
    low, high = (_by_row([match[end] for match in matches]) for end in ("low", "high"))
    return f"({low}, {high})", "None"


def _by_row(texts: list[str | None]) -> str:
    """The source of a per-row value, from each row's text of it."""
    if len(set(texts)) > 1:
        return f"[{', '.join(map(str, texts))}]"
    text = texts[0]
    is_expression = text and "row's own" not in text and not re.fullmatch(r"[\d.e+-]+", text)
    return repr(text) if is_expression else str(text)
