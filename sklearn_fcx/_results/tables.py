"""An explanation as a flat table, and summed up by group."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .action_words import text_of
from .groups import groups_of
from .record import Change, Record, actions_of, changes_of, comes_first, taken_in
from .values import rise
from .wording import Wording


def flat_frame(explanation: Record) -> pd.DataFrame:
    original = explanation.original
    status = explanation.status.to_numpy()
    rest = np.flatnonzero(status != "found")
    nullable = {"rank": "Int64", "n_changes": "Int64", "plausible": "boolean", "optimal": "boolean"}
    added = explanation.details.reset_index().astype(
        nullable | dict.fromkeys(["prediction", "prediction_before"], object)
    )
    positions = np.r_[added["position"].to_numpy(int), rest]
    added = added.reindex(range(len(positions))).assign(position=positions)
    added.insert(2, "status", status[positions])
    parts = [part for part in (explanation.counterfactuals, original.iloc[rest]) if len(part)]
    rows = pd.concat(parts or [original], ignore_index=True)
    added.columns = [_unused(name, original.columns) for name in added.columns]
    order = np.argsort(positions, kind="stable")
    return pd.concat([rows, added], axis=1).iloc[order].set_axis(original.index[positions[order]])


def _unused(name: str, taken: pd.Index) -> str:
    return _unused(name + "_", taken) if name in taken else name


def action_table(explanation: Record) -> pd.DataFrame:
    context = explanation._context
    wording = Wording(context)
    changes = explanation.changes
    cells = zip(changes["position"], changes["rank"], changes["feature"], strict=True)
    cost_of = dict(zip(cells, context.change_costs, strict=True))
    lines: list[tuple[Any, ...]] = []
    for answer in explanation.details.index:
        actions = taken_in(explanation, *answer)
        first = len(lines)
        lines += [(*answer, t.name, t.amount, t.cost, text_of(t, wording)) for t in actions]
        own = [change for change in changes_of(explanation, *answer) if not change.follows]
        # The two columns of a switch within a one-hot group are one thing to do.
        by_feature: dict[int, list[Change]] = {}
        for change in own:
            bare = replace(change, role=None, low=np.nan, high=np.nan)
            by_feature.setdefault(id(context.features[change.feature]), []).append(bare)
        for members in by_feature.values():
            feature = context.features[members[0].feature]
            named = max(members, key=lambda member: len(members) > 1 and bool(member.after))
            amount = rise(named, feature) if feature.is_number else np.nan
            cost = sum(cost_of.get((*answer, member.feature), 0) for member in members)
            line = (*answer, named.feature, amount, cost, *wording.sentences(members))
            lines.insert(first if comes_first(named, actions) else len(lines), line)
    dtypes = {"position": int, "rank": int, "action": object, "amount": float, "cost": float}
    return pd.DataFrame(lines, columns=[*dtypes, "text"], dtype=object).astype(dtypes)


def best_details(explanation: Record) -> pd.DataFrame:
    details = explanation.details
    return details[details.index.get_level_values("rank") == 0].droplevel("rank")


def change_shares(explanation: Record, positions: Any) -> pd.Series:
    """The share of these rows' best answers that take each action, or change each feature."""
    changes = actions_of(explanation)
    best = changes[(changes["rank"] == 0) & changes["position"].isin(positions)]
    counts = best["feature"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return counts / max(best["position"].nunique(), 1)


def summary(explanation: Record, by: Any) -> pd.DataFrame:
    codes, names = groups_of(explanation, by)
    best = best_details(explanation)
    status = explanation.status.reset_index(drop=True)
    lines = []
    for code in range(len(names)):
        mine = status[(codes == code) & (status != "already_target")]
        answers = best.loc[mine.index[mine == "found"]]
        shares = [(mine == name).mean() for name in ("found", "impossible", "not_found")]
        costs = answers["cost"].median(), answers["cost"].mean(), answers["n_changes"].mean()
        often = change_shares(explanation, answers.index).head(3).round(2).to_dict()
        lines.append([len(mine), *shares, *costs, often])
    columns = "n_rows found impossible not_found median_cost mean_cost mean_changes most_changed"
    return pd.DataFrame(lines, names, columns.split())
