"""State a problem's counts as the arrays that `futures.py` works on."""

from __future__ import annotations

import numpy as np

from ..._core.counting import SideBySide
from ..._core.program import VALUE
from ..._core.reading import NODE, Reading
from ..._core.scoring import ModelStructure
from ..problem import Problem
from .cutting import REST, STEP, TREE, USED, Pools
from .futures import FUTURE, Futures
from .records import DEEPEST

_LARGEST_POOL = 4_000_000  # memory is only taken as it is written to


def futures_of(problem: Problem, own: ModelStructure) -> Futures:
    """With scratch space for one thread. If there is no count, the arrays only have their types."""
    counting = problem.counting
    models = counting.structures or [own]
    joint = counting.joint or SideBySide(own.reading, own.cuts, own.leaf_slack, np.zeros(2, int))
    reading = joint.reading
    n_outputs = len(own.reading.bias)
    futures = [future for count in counting.counts for future in count.futures]
    records = np.array(
        [(*future, *_figures_of(models[future.model])) for future in futures], FUTURE
    )
    depth = DEEPEST if futures else 1
    rest = np.zeros((depth, len(futures)), REST)
    rest["first_tree"][0] = joint.first_tree[records["model"]]
    rest["stop_tree"][0] = joint.first_tree[records["model"] + 1]
    used = np.zeros(depth, USED)
    used["trees"][0] = len(reading.roots) if futures else 0
    needed = np.zeros((len(own.slack), len(counting.counts)), np.int64)
    for line, count in zip(needed.T, counting.counts, strict=True):
        line[:] = count.needed
    domains = np.array([model.domain for model in models])
    return Futures(
        reading=reading,
        goals=counting.goals if futures else own.goals,
        leaf_slack=joint.leaf_slack,
        domain=np.column_stack([domains[..., 0].max(0), domains[..., 1].min(0)]),
        futures=records,
        first_future=np.cumsum([0, *(len(count.futures) for count in counting.counts)]),
        needed=needed,
        slack=np.column_stack([model.slack for model in models]),
        base=np.column_stack([model.base for model in models]),
        stories=problem.rules.lowered.stories,
        status=np.zeros((depth, len(futures)), np.int8),
        rest=rest,
        settled=np.zeros((depth, len(futures), n_outputs + 1)),
        used=used,
        pools=_pools(reading, int(used["trees"][0]), int(records["size"].sum())),
    )


def _figures_of(model: ModelStructure) -> tuple[float, ...]:
    """The fields of FUTURE that belong to its model."""
    size = len(model.reading.nodes) * model.reading.leaves.shape[1]
    return size, model.leaf_slack.max(initial=0), *model.raw_scale


def _pools(reading: Reading, n_whole: int, size_of_all: int) -> Pools:
    size = n_whole + min(DEEPEST * size_of_all, _LARGEST_POOL) + 1
    trees = np.empty(size, TREE)
    trees["root"][:n_whole] = reading.roots[:n_whole]
    trees["output"][:n_whole] = reading.first_output[:n_whole]
    return Pools(
        nodes=np.empty(size, NODE),
        trees=trees,
        steps=np.empty(size, STEP),
        pending=np.empty(size, np.uint64),
        cells=np.zeros(len(reading.is_number), VALUE),
        settled=np.zeros(len(reading.bias)),
        ends=np.zeros((2, len(reading.bias))),
        pulls=np.zeros(len(reading.is_number)),
    )
