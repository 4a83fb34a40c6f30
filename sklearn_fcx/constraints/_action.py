"""Something that a person does, and what it does to each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._core.linear import Term
from .._expressions.action_text import AMOUNT, check_text, column_of, with_blanks
from .._expressions.parsing import new_names_in, parse
from .._expressions.per_row import PerRowReader, is_per_row
from .._expressions.saying import listed
from .._expressions.tree import NUMBER
from .._messages import brief
from .._problem.actions import Offer
from .._problem.definitions import Definition, Stage, Way
from .._problem.facts import Declaration, RuleFacts
from .._problem.formulas import Formula, Given, WeightedSum
from .._problem.relaxations import MOST_TIMES, NUDGE, Dial, Relaxation
from .._problem.rule import Rule, check_amount, is_number
from .._problem.words import RuleWords
from ._single import Mutable

_CHOSEN = "the chosen amount"  # a column may be named "amount" too
_MOST_LISTED = 4  # amounts, if they are evenly spaced
_MOST_AMOUNTS = 2000
_FEWEST_TIMES = 5  # relaxed, the amounts go on to at least this many times the largest
_MOST_COARSE = 500  # amounts in wider steps, where the action's own step would need too many


class Action(Rule):
    """Something that a person does. It may move several columns at once.

    Once there is an action, columns change only through actions, unless :class:`Mutable` names
    them. Actions that set a column come first, and exclude each other if it is the same one. Shifts
    add up, and leave a missing cell or a code as it is. A result may leave the training range, but
    a column that was never negative cannot become so, and every other rule binds it.

    Parameters
    ----------
    name : str
        Not that of a column, or of another action.
    shifts : dict, default=None
        By numeric column, a slope, as a per-row value. ``slope * amount`` is added to the column.
    sets : dict, default=None
        By column, a level or, for a number, a per-row value. An expression reads the row just
        before this step, and may use ``amount``.
    amounts : list or range, default=None
        Up to 2,000 positive numbers. The action is taken at one of them, or not at all. ``None``
        is the one amount 1.
    limit : float or per-row value, default=None
        The largest amount.
    when : per-row value, default=None
        To whom it is open. It is closed, too, where a value that it needs is missing, and where it
        would take from a missing cell or a code of a column that is never negative.
    cost : float or str, default=None
        A number, or an expression of ``amount`` and the row. ``None`` is the usual cost of the
        cells that it moves.
    text : str, default=None
        What to tell the person. Its fields are ``amount``, each column for its value after this
        step, and ``before.`` each column, with any format specification. A number that the person
        must reach gets more digits where the format would round it. A field may also be an
        expression. If that uses ``amount``, its names read the row as it was, as in ``cost``.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Action
    >>> Action("pay", shifts={"debt": -1}, amounts=[500, 1000], text="Pay off ${amount:,.0f}")
    Action('pay', shifts={'debt': -1}, amounts=[500, 1000], text='Pay off ${amount:,.0f}')
    """

    _per_row_arguments = ("shifts", "sets", "limit", "when")
    _describes_table = True  # `when` takes the place of `When`

    def __init__(
        self,
        name: str,
        *,
        shifts: Mapping[Any, Any] | None = None,
        sets: Mapping[Any, Any] | None = None,
        amounts: Any = None,
        limit: Any = None,
        when: Any = None,
        cost: float | str | None = None,
        text: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"Action received the name {brief(name)}. Give some text, as 'pay'.")
        self.name = name
        self.shifts = _as_dict(shifts, name, "shifts")
        self.sets = _as_dict(sets, name, "sets")
        self.amounts = _as_amounts(amounts, name)
        self.limit = limit
        self.when = when
        self.cost = cost
        self.text = text
        self._check_arguments()

    def _check_arguments(self) -> None:
        if not self.shifts and not self.sets:
            raise ValueError(f"{self!r} does nothing. Give shifts or sets.")
        if self.limit is not None and not is_per_row(self.limit):
            check_amount(self, "limit", self.limit, zero_allowed=True)
        if self.cost is not None and not isinstance(self.cost, str):
            check_amount(self, "cost", self.cost, zero_allowed=True)
        if not isinstance(self.text, str | None):
            raise TypeError(f"{self!r} needs a format string as its text.")
        for value in (self.limit, self.when, self.cost, *(self.shifts or {}).values()):
            if isinstance(value, str):
                parse(value)

    @property
    def _label(self) -> str:
        return self._name or self.name

    @property
    def _action_name(self) -> str:  # type: ignore[override]
        return self.name

    @property
    def _moved_columns(self) -> list[Any]:
        return [*(self.shifts or {}), *(self.sets or {})]

    @property
    def _choices(self) -> np.ndarray:
        """The amounts to choose from, rising. The first is 0, which is not to take the action."""
        return np.array([0, *(self.amounts or [1])], float)

    def _only_words(self) -> Action:
        """A copy with no functions or per-row values, so that a result can be pickled."""
        shifts = {name: k if is_number(k) else None for name, k in (self.shifts or {}).items()}
        sets = dict.fromkeys(self.sets or {})
        return self._with(shifts=shifts, sets=sets, limit=None, when=None)

    def _columns_apart(self) -> list[Collection[Any]]:
        """To switch one column on is also how an action chooses a level of a group."""
        switched_on = [name for name, value in (self.sets or {}).items() if _is_one(value)]
        return [[name] for name in self._moved_columns if name not in switched_on]

    def _declare(self, facts: RuleFacts) -> Declaration:
        if facts.action_names.count(self.name) > 1 or self.name in map(str, facts.schema.columns):
            raise ValueError(
                f"The action {self.name!r} is named like a column or another action. Rename it."
            )
        columns = [facts.column(name, self) for name in self._moved_columns]
        for column in columns:
            column.require_changeable(self)
        where = f"The text of the action {self.name!r}"
        check_text(self.text or "", self.name, self.amounts or [1], facts.schema, where)
        if isinstance(self.cost, str):
            facts.written(self.cost, NUMBER, self._own_names(facts))

        definitions = [self._setting(facts, *each) for each in (self.sets or {}).items()]
        definitions += [self._shifting(facts, *each) for each in (self.shifts or {}).items()]
        return Declaration(named=[column.index for column in columns], definitions=definitions)

    def _own_names(self, facts: RuleFacts) -> dict[str, int]:
        return dict.fromkeys([AMOUNT, self.name], facts.place_of(self.name))

    def _setting(self, facts: RuleFacts, name: Any, value: Any) -> Definition:
        formula: Formula
        if not facts.column(name).feature.is_number:
            formula = Given(self._level_code(facts, name, value))
        elif isinstance(value, str):
            names = self._own_names(facts) if self._needs_amount(value, facts) else {}
            formula = facts.written(value, NUMBER, names)
        else:
            formula = Given(value, f"The value for {name!r} of the action {self.name!r}")
        return self._step(facts, name, Way.SET, formula)

    def _shifting(self, facts: RuleFacts, name: Any, slope: Any) -> Definition:
        if not facts.column(name).feature.is_number:
            raise ValueError(f"{self!r} shifts {name!r}, which holds no numbers. Use sets.")
        where = f"The slope for {name!r} of the action {self.name!r}"
        formula = WeightedSum({Term(facts.place_of(self.name)): slope}, where)
        return self._step(facts, name, Way.ADD, formula)

    def _step(self, facts: RuleFacts, name: Any, way: Way, formula: Formula) -> Definition:
        return Definition(
            feature=facts.column(name).index,
            stage=Stage.STEP,
            way=way,
            formula=formula,
            rule=self,
            action=facts.place_of(self.name),
        )

    def _implied_by(self, rules: list[Rule]) -> list[Rule]:
        """The rule that comes with any action, unless `rules` say which columns are open."""
        if any(isinstance(rule, Mutable) for rule in rules):
            return []
        return [Mutable().named("columns change only through actions")]

    def _review(self, facts: RuleFacts) -> None:
        for name in self._moved_columns:
            if facts[facts.column(name).index].is_recomputed:
                raise ValueError(
                    f"The action {self.name!r} moves {name!r}, which is Derived. Move the columns "
                    "that it is derived from."
                )

    def _offer(self, per_row: PerRowReader) -> Offer:
        limit = math.inf if self.limit is None else self.limit
        when = True if self.when is None else self.when
        return Offer(
            name=self.name,
            label=self._label,
            amounts=self._choices,
            limit=per_row.numbers(limit, f"The limit of the action {self.name!r}", may_lack=True),
            is_open=per_row.flags(when, f"The condition of the action {self.name!r}"),
            cost=self.cost,
        )

    def _needs_amount(self, value: Any, facts: RuleFacts) -> bool:
        """Whether a value of `sets` uses the amount. Without amounts, `amount` is a column."""
        names = new_names_in(value) if isinstance(value, str) else set()
        has_column = AMOUNT in facts.schema.columns
        if AMOUNT in names and has_column and self.amounts is not None and self.shifts:
            raise ValueError(
                f"The action {self.name!r} sets a column to {value!r}, where {AMOUNT} may be its "
                f"own or the column. Write `{self.name}` for its own, or before.{AMOUNT} for the "
                "column."
            )
        return self.name in names or (AMOUNT in names and not (has_column and self.amounts is None))

    def _level_code(self, facts: RuleFacts, name: Any, level: Any) -> int:
        column = facts.column(name)
        if column.feature.kind == "group" and level != 1:
            raise ValueError(f"{self!r} names a one-hot column. Set the one that comes on to 1.")
        code = column.code(name if column.feature.kind == "group" else level, self)
        if not column.feature.seen[code]:
            raise ValueError(f"{self!r} sets the level {level!r}, which no training row has.")
        return code

    def _meaning(self, words: RuleWords) -> str:
        chosen = dict.fromkeys([AMOUNT, self.name], _CHOSEN)
        sentences = [f"An action that {listed(self._effects_in_words(words, chosen))}"]
        if self.amounts is not None:
            amounts = _amounts_in_words(self.amounts, partial(words.value, self.name))
            sentences.append(f"The chosen amount is {amounts}")
        if self.limit is not None:
            limit = words.of(self.limit, self.name, extra={})
            sentences.append(f"The chosen amount is at most {limit}")
        if self.when is not None:
            sentences.append(f"It is open only where {words.of(self.when, extra={})}")
        if self.cost is None:
            sentences.append("It costs what its changes usually do")
        else:
            sentences.append(f"It costs {words.of(self.cost, extra=chosen)}")
        if text := words.texts.get(self.name, self.text):
            blanks = with_blanks(text, lambda field: self._field_in_words(words, field, chosen))
            sentences.append(f'The person is told: "{blanks}"')
        return ". ".join(sentences)

    def _effects_in_words(self, words: RuleWords, chosen: dict[str, str]) -> Iterator[str]:
        for name, value in (self.sets or {}).items():
            is_text = words.facts.column(name).feature.is_number and isinstance(value, str)
            extra = chosen if is_text and self._needs_amount(value, words.facts) else {}
            yield f"sets {words.name(name)} to {words.cell(name, value, extra)}"
        for name, slope in (self.shifts or {}).items():
            # Only a constant has the same sign for everybody.
            verb = ("lowers" if slope < 0 else "raises") if is_number(slope) else "changes"
            size = words.of(abs(slope) if is_number(slope) else slope, extra={})
            if self.amounts is not None:
                factor = size if is_number(slope) else f"({size})"
                size = _CHOSEN if size == "1" else f"{_CHOSEN} times {factor}"
            yield f"{verb} {words.name(name)} by {size}"

    def _field_in_words(self, words: RuleWords, field: str, chosen: dict[str, str]) -> str:
        c, is_before = column_of(field, words.facts.schema.columns)
        if c is None:
            return words.of(field, extra=chosen)
        # A label may have an article or a pronoun of its own, so nothing goes before it.
        name = words.name(words.facts.schema.columns[c])
        return f"{name}, {'at present' if is_before else 'afterwards'}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        """Its limit is lifted, and its amounts go on.

        To whom it is open is a fact, and no obstacle.
        """
        if self.limit is None and self.amounts is None:
            return
        wider = self._widened(self._longest_reach(facts, per_row))
        place = facts.place_of(self.name)
        dial = Dial(
            rule_at=lambda limit: wider._with(limit=limit),
            used_by=lambda story: story.plans[:, place],
            now=self._largest_amount(per_row),
            nudge=NUDGE * wider._choices[-1],
            what="the largest amount",
            given=self._choices[-1],
        )
        yield Relaxation(self._moved_columns[0], lambda _: wider, dial)

    def _single_limits(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        def up_to(largest: float, action: Action) -> Action:
            return action._widened(largest)._with(limit=action.limit)

        for both in self._relaxations(facts, per_row):
            assert both.dial is not None
            if self.amounts is not None:
                dial = replace(both.dial, rule_at=lambda largest: up_to(largest.max(), self))
                lift = partial(up_to, MOST_TIMES * self._choices[-1])
                yield replace(both, lift=lift, dial=dial)
            if self.limit is not None:
                dial = replace(
                    both.dial,
                    rule_at=lambda limit: self._with(limit=limit),
                    now=self._offer(per_row).limit,
                    what="the limit",
                    given=self.limit,
                )
                yield replace(both, lift=lambda action: action._with(limit=None), dial=dial)

    def _largest_amount(self, per_row: PerRowReader) -> np.ndarray:
        """For each row of the query, the most that it offers."""
        return np.minimum(np.nan_to_num(self._offer(per_row).limit), self._choices[-1])

    def _widened(self, largest: float) -> Action:
        """The action with no limit, and its amounts going on in their last step to `largest`."""
        if self.amounts is None:
            return self._with(limit=None)
        before, last = self._choices[-2:]
        n_steps = int(round((largest - last) / (last - before), 9))
        steps = np.arange(1, min(n_steps, _MOST_AMOUNTS) + 1)
        if n_steps > _MOST_AMOUNTS:
            steps = np.union1d(steps, np.geomspace(_MOST_AMOUNTS, n_steps, _MOST_COARSE).round())
        more = [float(f"{amount:.12g}") for amount in last + steps * (last - before)]
        # A cost that falls with the amount was not written for these amounts.
        cost = f"max(({self.cost}), 0)" if isinstance(self.cost, str) else self.cost
        return self._with(amounts=[*self.amounts, *more], limit=None, cost=cost)

    def _longest_reach(self, facts: RuleFacts, per_row: PerRowReader) -> float:
        """An amount at which each column that it shifts has crossed its training range."""
        reach = _FEWEST_TIMES * self._choices[-1]
        for name, slope in (self.shifts or {}).items():
            slopes = per_row.numbers(slope, "A slope", may_lack=True)
            sizes = np.abs(slopes[np.isfinite(slopes) & (slopes != 0)])
            if len(sizes):
                reach = max(reach, facts.column(name).feature.span / np.median(sizes))
        return float(reach)


def _amounts_in_words(amounts: Sequence[float], say: Callable[[float], str]) -> str:
    steps = np.unique(np.diff(amounts).round(12)).tolist()
    if len(amounts) > _MOST_LISTED and len(steps) == 1:
        return f"{say(amounts[0])} to {say(amounts[-1])}, in steps of {say(steps[0])}"
    return listed(map(say, amounts), "or")


def _is_one(value: Any) -> bool:
    return is_number(value) and value == 1


def _as_dict(given: Any, name: str, argument: str) -> dict[Any, Any] | None:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(
            f"The action {name!r} has {argument}={brief(given)}. Give a dict by column."
        )
    return None if given is None else dict(given.items())


def _as_amounts(given: Any, name: str) -> list[float] | range | None:
    """Sort the amounts and drop 0. Evenly spaced whole numbers become a range, to print short."""
    if given is None:
        return None
    amounts = list(islice(given, _MOST_AMOUNTS + 2)) if np.iterable(given) else [given]
    are_numbers = all(is_number(amount) and 0 <= amount < math.inf for amount in amounts)
    if not are_numbers or not 0 < sum(amount != 0 for amount in amounts) <= _MOST_AMOUNTS:
        raise ValueError(
            f"The action {name!r} has amounts={brief(given)}. Give from 1 to {_MOST_AMOUNTS} "
            "positive numbers; the slopes in shifts say which way the columns move."
        )
    distinct = sorted({float(f"{amount:.15g}") for amount in amounts} - {0})
    if any(amount % 1 for amount in distinct):
        return distinct
    whole: list[Any] = list(map(int, distinct))
    if len(whole) > 4 and len(set(np.diff(whole))) == 1:
        return range(whole[0], whole[-1] + 1, whole[1] - whole[0])
    return whole
