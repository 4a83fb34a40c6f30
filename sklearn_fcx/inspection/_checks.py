"""What the functions that take an explainer ask of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._explainer import FCXCounterfactualExplainer
from .._explaining.task import Task
from .._results.assembly import terms_of
from .._results.explanation import Explanation


def require_explainer(explainer: Any) -> None:
    if not isinstance(explainer, FCXCounterfactualExplainer):
        raise TypeError(
            f"explainer is a {type(explainer).__name__}. Give a fitted FCXCounterfactualExplainer; "
            "of a Pipeline, pipeline[-1], with pipeline[:-1].transform(X)."
        )


def require_target(task: Task, what: str) -> None:
    if task.settings.target is None:
        raise ValueError(
            f"{what} needs a target, to tell who is declined. With target=None every row is "
            "flipped, the accepted ones too. Call explain(X, target=...) with the class that "
            "accepts, or give it to the explainer."
        )


def task_behind(explainer: Any, explanation: Any) -> Task:
    """The call that made an explanation, with the settings that it had then."""
    require_explainer(explainer)
    if not isinstance(explanation, Explanation):
        raise TypeError(
            f"explanation is a {type(explanation).__name__}. Give what explainer.explain returned."
        )
    check_is_fitted(explainer)
    context = explanation._context
    other = ValueError(
        "This explanation comes from another explainer, or from before a refit. Pass the explainer "
        "that made it, or call explain again."
    )
    if context.identity != explainer._fit_result.state.identity:
        raise other
    settings = context.settings
    if settings is None:
        settings = replace(explainer._settings(), min_survival=context.terms["min_survival"])
    task = explainer._task(explanation.original, settings)
    terms = terms_of(task)
    if terms["model"] != context.terms["model"] and context.settings is not None:
        raise other
    is_alike = terms == context.terms and str(task.request.goal) == context.asked_for
    if not is_alike and context.settings is None:
        raise ValueError(
            "A pickled explanation holds no rules, and this one was found under other settings "
            "than the explainer now has. Call explain again, with that call's arguments."
        )
    return task
