"""What fairness costs against a tuned vanilla model, from our records."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from graphs import plan
from graphs.paper_tables import Row
from graphs.summary import Runs, Summary
from redress_jax.benchmark.paper import Cell

NODE_FIGURES = ("utility", "disagreement", "log_loss", "ndcg")
LINK_FIGURES = ("utility", "hits", "overlap_gain", "reach", "ndcg")


def table(summary: Summary, cell: Cell) -> Iterator[Row]:
    """Every model, with its change in utility from vanilla on the same seeds."""
    keys = NODE_FIGURES if cell.task == "node" else LINK_FIGURES
    vanilla = summary.find(plan.tuned(cell), "vanilla")
    if vanilla is None:
        return
    for name, (settings, method) in plan.tuned_models(cell).items():
        runs = summary.find(settings, method)
        if runs is None:
            yield [name, "not run", *[""] * (len(keys) + 1)]
            continue
        utility, *others = (runs.figure(key) for key in keys)
        change = runs.mean("utility") - vanilla.on_seeds_of(runs).mean("utility")
        yield [name, str(len(runs.records)), utility, f"{change:+.2f}", *others]


def beside_smoothing(summary: Summary) -> Iterator[Row]:
    """`plus` on each node graph and by each figure, beside smoothing at the same accuracy."""
    for cell, figure in product(plan.TUNED_CELLS, (None, "disagreement")):
        if cell.task != "node":
            continue
        plus = summary.find(plan.tuned(cell, select_by=figure), "plus")
        if plus is None:
            continue
        vanilla = plus.inner("reference")
        disagreement = plus.mean("disagreement")
        smoothing = _smoothing_at_equal_accuracy(summary, cell, plus)
        yield [
            cell.dataset,
            figure or "ranking",
            str(len(plus.records)),
            f"{vanilla.figure('utility')} → {plus.figure('utility')}",
            f"{vanilla.figure('disagreement')} → {plus.figure('disagreement')}",
            f"{disagreement / vanilla.mean('disagreement'):.2f}",
            f"{smoothing:.1f}",
            f"{disagreement / smoothing:.2f}",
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
