"""An explanation as JSON. The schema is in docs/production.md."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .record import Record

JSON_VERSION = 1


def as_json(explanation: Record) -> str:
    changes, options = defaultdict(list), defaultdict(list)
    for position, rank, *cell in explanation.changes.itertuples(index=False):
        entry = dict(zip(("feature", "before", "after"), map(_plain, cell), strict=True))
        changes[position, rank].append(entry | {"derived": cell[0] in explanation._context.derived})
    for (position, rank), details in explanation.details.to_dict("index").items():
        facts = {name: _plain(value) for name, value in details.items()}
        options[position].append({"rank": rank, **facts, "changes": changes[position, rank]})
    rows = [
        {"position": i, "label": _plain(label), "status": status, "counterfactuals": options[i]}
        for i, (label, status) in enumerate(explanation.status.items())
    ]
    document = {"version": JSON_VERSION, "condition": explanation._context.condition, "rows": rows}
    return json.dumps(document, ensure_ascii=False, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if pd.isna(value):
        return None
    if isinstance(value, np.floating):
        return _plain(float(str(value)))  # a float32 0.1 stays 0.1
    value = value.item() if isinstance(value, np.integer | np.bool_) else value
    native = isinstance(value, bool | int | str) or (
        isinstance(value, float) and math.isfinite(value)
    )
    return value if native else str(value)
