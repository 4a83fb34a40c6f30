"""State one row's problem as a program whose optimum no answer can beat.

Whatever cannot be stated exactly is stated more laxly, or left out. So the program's bound always
holds, and its solution is only a candidate, which is checked like any other.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ..._core.reading import LEAF, NUMBER, WORD
from ..._core.relations import Relation
from ..._core.scoring import OpenModel
from ..moves import list_moves
from ..problem import Problem
from .cells import Cell
from .program import Program, Sum, add_to

_SLACK = 1e-6  # keeps the known answer inside the bound
_GOAL_SLACK = 1e-7  # keeps ties in, as only the model can decide them
_CURVE_MOVES = 256  # each way, for a number whose cost is no straight line


@dataclass(frozen=True)
class _Lead:
    """A part of the goal: a sum of raw scores that must be at least `low`."""

    total: Sum
    low: float

    def of(self, x: np.ndarray) -> float:
        """By how much a solution passes."""
        return sum(weight * x[variable] for variable, weight in self.total.items()) - self.low


class Statement:
    def __init__(
        self, problem: Problem, model: OpenModel, position: int, bound: float, own_class: int
    ) -> None:
        """`own_class` is the wanted class that is to win, where there are more than two."""
        self.program = Program()
        self._model = model
        self._slack = model.slack[position]
        self._leads: list[_Lead] = []
        self._bound = bound + _SLACK
        relations, _ = problem.rules.relations()
        relations = [relation for relation in relations if relation.allowance[position] < np.inf]
        exact = np.full(len(problem.features), not model.has_trees)
        exact[[term.feature for relation in relations for term in relation.terms]] = True
        is_uneven = [not problem.cost.is_straight(j) for j in range(len(exact))]
        n_even = _CURVE_MOVES * (exact & (is_uneven | problem.limits.grid.is_listed))
        moves = list_moves(problem, model, np.array([position]), np.array([self._bound]), n_even)
        self.cells = [
            Cell(self.program, problem, position, moves, j, exact[j]) for j in range(len(exact))
        ]

        for relation in relations:
            self._state_relation(relation, relation.allowance[position])
        if problem.rules.max_changes < np.inf:
            stays = zip(self.cells, problem.cost.counts, strict=True)
            unchanged = {cell.takes[cell.own]: count for cell, count in stays}
            self.program.require(unchanged, low=sum(unchanged.values()) - problem.rules.max_changes)
        raw = self._tree_scores() if model.has_trees else self._linear_scores()
        self._state_goal(raw, position, own_class)
        if bound < np.inf:
            self.program.require_cheaper(self._bound)

    def rule_out(self, x: np.ndarray) -> None:
        """Forbid a solution that the model has refused, and all that it must refuse likewise."""
        vote = self._vote()
        ties = [lead for lead in self._leads if lead.of(x) < vote / 2]
        if len(ties) == 1:
            # Votes add up exactly, so the model refuses every point with this tie.
            lead = ties[0]
            self.program.require(lead.total, low=lead.low + lead.of(x) + vote / 2)
            return
        taken = {cell.takes[cell.move_in(x)]: 1.0 for cell in self.cells}
        self.program.require(taken, high=len(taken) - 1)

    def _vote(self) -> float:
        """What each leaf adds, in a forest whose leaves all add that or nothing; otherwise NaN."""
        goals = self._model.goals
        values = np.setdiff1d(self._model.reading.leaves, [0])
        # Shares of several classes are compared in floats, where equal ties may end differently.
        compares_shares = goals.wanted.shape[1] > 1 and (goals.lead or goals.threshold > 0)
        return abs(values[0]) if len(values) == 1 and not compares_shares else np.nan

    def _require_lead(self, total: Sum, low: float) -> None:
        if low > -np.inf:
            low -= self._slack
            self._leads.append(_Lead(total, low))
            self.program.require(total, low=low)

    def _state_relation(self, relation: Relation, allowance: float) -> None:
        total: Sum = {}
        for term in relation.terms:
            add_to(total, self.cells[term.feature].change(term))
        unit = min(filter(None, map(abs, total.values())), default=1.0)
        total = {variable: weight / unit for variable, weight in total.items()}
        allowance /= unit
        if relation.trigger is None and allowance >= 0:
            self.program.require(total, high=allowance)
            return
        # While the relation is not in force, it is lifted by as much as the sum could reach.
        lift = self.program.span(total) + abs(allowance) + 1
        in_force = self.program.variable(is_whole=True)
        self.program.require(total | {in_force: lift}, high=allowance + lift)
        for term in relation.terms if relation.trigger is None else [relation.trigger]:
            cell = self.cells[term.feature]
            change = cell.change_by_move(term)
            triggers = cell.among(change != 0 if relation.trigger is None else change > 0)
            self.program.require(triggers | {in_force: -1.0}, high=0)
        if relation.trigger is not None:
            # A least rise can be smaller than the solver's tolerance, so some rise is asked too.
            effect = self.cells[relation.terms[0].feature]
            rises = effect.among(effect.change_by_move(relation.terms[0]) < 0)
            self.program.require(rises | {in_force: -1.0}, low=0)

    def _linear_scores(self) -> list[Sum]:
        reading = self._model.reading
        raw: list[Sum] = [{} for _ in reading.bias]
        for cell, start in zip(self.cells, reading.term_start, strict=True):
            is_missing = np.isnan(cell.values)
            known = np.nan_to_num(cell.values)
            for output, total in enumerate(raw):
                terms = reading.terms[start:, output]
                by_move = terms[1] * known if cell.is_number else terms[1 + known.astype(int)]
                add_to(total, cell.weighted(np.where(is_missing, terms[0], by_move), terms[1]))
        return raw

    def _tree_scores(self) -> list[Sum]:
        """One unit of flow enters each tree, and may pass a split only on the cell's side."""
        reading = self._model.reading
        raw: list[Sum] = [{} for _ in reading.bias]
        one = self.program.variable()
        self.program.require({one: 1.0}, 1, 1)
        for root, output in zip(reading.roots, reading.first_output, strict=True):
            # Each entry: a node, the flow into it, and the moves by feature that lead there.
            pending: list[tuple[int, int, dict[int, np.ndarray]]] = [(root, one, {})]
            while pending:
                at, flow, leading = pending.pop()
                node = reading.nodes[at]
                if node["feature"] == LEAF:
                    for k, value in enumerate(reading.leaves[node["left"]].tolist()):
                        add_to(raw[output + k], {flow: value})
                else:
                    pending += self._split(node, flow, leading)
        return raw

    def _split(
        self, node: np.void, flow: int, leading: dict[int, np.ndarray]
    ) -> list[tuple[int, int, dict[int, np.ndarray]]]:
        """The children that a point under the bound can reach."""
        j = int(node["feature"])
        cell = self.cells[j]
        goes_left = self._goes_left(node, cell.values)
        reachable = []
        for child, side in ((node["left"], goes_left), (node["right"], ~goes_left)):
            further = leading | {j: side & leading.get(j, True)}
            if not further[j].any():
                continue
            least = sum(self.cells[f].prices[mask].min() for f, mask in further.items())
            if least <= self._bound:
                reachable.append((child, further))
        left = cell.among(goes_left)
        if len(reachable) < 2:
            # The other side costs more than the bound, which the program holds to anyway.
            return [(child, flow, further) for child, further in reachable]
        flows = [self.program.variable(), self.program.variable()]
        self.program.require({flows[0]: 1.0, flows[1]: 1.0, flow: -1.0}, 0, 0)
        self.program.require(left | {flows[0]: -1.0}, low=0)
        self.program.require(left | {flows[1]: 1.0}, high=1)
        return [
            (child, own, further) for (child, further), own in zip(reachable, flows, strict=True)
        ]

    def _goes_left(self, node: np.void, values: np.ndarray) -> np.ndarray:
        if node["levels"] == NUMBER:
            goes_left = values <= node["threshold"]
        else:
            word, bit = np.divmod(np.nan_to_num(values).astype(np.uint64), np.uint64(WORD))
            words = self._model.reading.goes_left[node["levels"] + word.astype(int)]
            goes_left = (words >> bit) & np.uint64(1) == 1
        return np.where(np.isnan(values), node["missing_left"], goes_left)

    def _state_goal(self, raw: list[Sum], position: int, own_class: int) -> None:
        goals = self._model.goals
        bias = self._model.reading.bias
        if len(raw) == 1:
            negated = {variable: -weight for variable, weight in raw[0].items()}
            self._require_lead(raw[0], goals.low[position, 0] - bias[0] - _GOAL_SLACK)
            self._require_lead(negated, bias[0] - goals.high[position, 0] - _GOAL_SLACK)
            return
        wanted = goals.wanted[position]
        has_threshold = not np.isnan(goals.threshold)
        if has_threshold and not goals.is_softmax:
            total: Sum = {}
            for k in np.flatnonzero(wanted):
                add_to(total, raw[k])
            self._require_lead(total, goals.threshold - bias[wanted].sum())
            return
        lead = 0.0 if goals.is_softmax else goals.lead
        if has_threshold:
            # No less is needed of the best wanted class against each single rival.
            lead = logit(min(goals.threshold, 1 - 1e-12)) - np.log(wanted.sum())
        for rival in np.flatnonzero(~wanted):
            total = dict(raw[own_class])
            add_to(total, raw[rival], -1)
            self._require_lead(total, lead - bias[own_class] + bias[rival])
