"""Prepare the rules that need training rows: those with a selector, or with a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from .._messages import brief_error, listing
from .._models.second import SecondModel
from .._problem.rule import Rule, is_selector
from .._tables.forms import Form
from .._tables.selecting import as_entries, is_flag, without_mask
from .._tables.table import Table
from .request import ExplainSettings


@dataclass(frozen=True)
class Prepared:
    """What selectors chose and how models were read, so that those of `fit` keep their meaning.

    The rows come as a function, as most calls need none.
    """

    columns: tuple[Any, ...]
    chosen: list[tuple[Any, list[Any]]] = field(default_factory=list)
    models: list[SecondModel] = field(default_factory=list)

    def for_call(
        self, settings: ExplainSettings, form: Form, sample: Callable[[], Table]
    ) -> ExplainSettings:
        """The settings with their rules prepared. Nothing that is new here is remembered."""
        own = Prepared(self.columns, list(self.chosen), list(self.models))
        sample = cache(sample)
        return own.with_models(own.with_names(settings, lambda: sample().frame), form, sample)

    def with_names(
        self, settings: ExplainSettings, rows: Callable[[], pd.DataFrame]
    ) -> ExplainSettings:
        invariants = settings.invariants and self.named(settings.invariants, rows)
        return replace(
            settings,
            rules=self.named(settings.rules, rows),
            rules_of_call=self.named(settings.rules_of_call, rows),
            invariants=invariants,
        )

    def with_models(
        self, settings: ExplainSettings, form: Form, sample: Callable[[], Table]
    ) -> ExplainSettings:
        return replace(settings, rules=self.set_up(settings.rules, form, sample))

    def named(self, rules: list[Rule], rows: Callable[[], pd.DataFrame]) -> list[Rule]:
        names = partial(self._names, rows)
        return [rule._mapped(lambda each: each._with_names(names, self.columns)) for rule in rules]

    def set_up(self, rules: list[Rule], form: Form, sample: Callable[[], Table]) -> list[Rule]:
        set_up = partial(self._model, form, sample)
        return [rule._mapped(lambda each: each._with_model(set_up)) for rule in rules]

    def _model(
        self, form: Form, sample: Callable[[], Table], given: Any, target: Any
    ) -> SecondModel:
        for known in self.models:
            is_regressor = not known.model.profile.classes
            if known.given is given and isinstance(target, tuple | list) == is_regressor:
                return known
        self.models.append(SecondModel.of(given, target, form, sample()))
        return self.models[-1]

    def _names(self, rows: Callable[[], pd.DataFrame], entries: Iterable[Any]) -> list[Any]:
        entries = list(entries)
        if any(map(is_flag, entries)):
            return without_mask(entries, rows().columns.tolist(), "A rule")
        names = []
        for entry in entries:
            names += self._chosen_by(entry, rows) if is_selector(entry) else [entry]
        return list(dict.fromkeys(names))

    def _chosen_by(self, selector: Any, rows: Callable[[], pd.DataFrame]) -> list[Any]:
        for known, names in self.chosen:
            if known is selector:
                return names
        frame = rows()
        try:
            chosen = as_entries(getattr(selector, "expand", selector)(frame))
        except Exception as error:
            raise ValueError(
                f"The selector {_shown(selector)} raised {brief_error(error)}"
            ) from error
        names = without_mask(chosen, frame.columns.tolist(), f"The selector {_shown(selector)}")
        if not names:
            raise ValueError(
                f"The selector {_shown(selector)} matches no column. The columns are "
                f"{listing(frame.columns)}."
            )
        self.chosen.append((selector, names))
        return names


def _shown(selector: Any) -> str:
    """scikit-learn's selector has no repr of its own."""
    if type(selector).__repr__ is not object.__repr__:
        return repr(selector)
    arguments = [f"{name}={value!r}" for name, value in vars(selector).items() if value is not None]
    return f"{type(selector).__name__}({', '.join(arguments)})"
