"""What fairness costs against a tuned vanilla model, from our records."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from graphs import plan
from graphs.paper_tables import Row
from graphs.summary import Runs, Summary
from redress_jax.benchmark.paper import Cell

NODE_CELLS = [cell for cell in plan.TUNED_CELLS if cell.task == "node"]
NODE_NAMES = [cell.dataset for cell in NODE_CELLS]
NODE_FIGURES = ("utility", "disagreement", "ndcg")
LINK_FIGURES = ("utility", "hits", "overlap_gain", "reach", "ndcg")


def on_nodes(summary: Summary) -> Iterator[Row]:
    """Every method's figures on each graph, with the first seed."""
    for name in plan.tuned_models(NODE_CELLS[0]):
        found = [_first_seed(summary, cell, name) for cell in NODE_CELLS]
        if any(found):
            yield [name, *map(_node_entry, found)]


def _node_entry(runs: Runs | None) -> str:
    return "/".join(map(runs.figure, NODE_FIGURES)) if runs else "not run"


def on_links(summary: Summary) -> Iterator[Row]:
    (cell,) = (cell for cell in plan.TUNED_CELLS if cell.task == "link")
    for name in plan.tuned_models(cell):
        runs = _first_seed(summary, cell, name)
        if runs:
            yield [name, *map(runs.figure, LINK_FIGURES)]


def _first_seed(summary: Summary, cell: Cell, name: str) -> Runs | None:
    runs = summary.find(*plan.tuned_models(cell)[name])
    return runs and Runs([min(runs.records, key=lambda record: record["seed"])])


def beside_smoothing(summary: Summary) -> Iterator[Row]:
    """`plus` on each node graph and by each figure, beside smoothing at the same accuracy."""
    for cell, figure in product(NODE_CELLS, (None, "disagreement")):
        plus = summary.find(plan.tuned(cell, select_by=figure), "plus")
        if plus is None:
            continue
        vanilla = plus.inner("reference")
        smoothing = _smoothing_at_equal_accuracy(summary, cell, plus)
        yield [
            cell.dataset,
            figure or "ranking",
            str(len(plus.records)),
            f"{vanilla.figure('utility')} → {plus.figure('utility')}",
            f"{vanilla.figure('disagreement')} → {plus.figure('disagreement')}",
            f"{smoothing:.1f}",
        ]


def _smoothing_at_equal_accuracy(summary: Summary, cell: Cell, model: Runs) -> float:
    """Its least disagreement at no less test accuracy, read off its curve of strengths."""
    runs = summary.find(plan.tuned(cell), "smooth")
    if runs is None:
        return np.nan
    curve = runs.on_seeds_of(model).values("curve").mean(axis=0)
    corners = np.arange(len(curve))
    along = np.linspace(0, len(curve) - 1, 100 * (len(curve) - 1) + 1)
    accuracy = np.interp(along, corners, curve[:, 0])
    disagreement = np.interp(along, corners, curve[:, 1])
    # A model that is more accurate than any smoothing stands beside the most accurate one.
    is_as_accurate = accuracy >= min(model.mean("utility"), accuracy.max())
    return float(disagreement[is_as_accurate].min())
