"""An explanation as a flat table, and summed up by group."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .groups import groups_of
from .lines import lines_of
from .record import Record, Taken, actions_of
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
    # The two columns of a switch within a one-hot group are one thing to do.
    costs: dict[tuple[Any, ...], float] = defaultdict(float)
    cells = zip(changes["position"], changes["rank"], changes["feature"], strict=True)
    for (position, rank, name), cost in zip(cells, context.change_costs, strict=True):
        costs[position, rank, context.features[name].columns] += cost
    lines: list[tuple[Any, ...]] = []
    for answer in explanation.details.index:
        for line in lines_of(explanation, answer, wording):
            if isinstance(step := line.step, Taken):
                lines.append((*answer, step.name, step.amount, step.cost, line.text))
            elif line.is_own:
                feature = context.features[step.feature]
                amount = rise(step, feature) if feature.is_number else np.nan
                cost = costs[*answer, feature.columns]
                lines.append((*answer, step.feature, amount, cost, line.text))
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
