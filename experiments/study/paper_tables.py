"""The paper's tables from our records, and where the two differ."""

from collections.abc import Iterator
from typing import NamedTuple

from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import PAPER_METHODS
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell, Published
from study.summary import Runs, Summary

# In points: how far vanilla's NDCG may lie from the paper's, and REDRESS's figures below it.
YARDSTICK, FAIRNESS_MARGIN, UTILITY_MARGIN = 2.5, 1.0, 1.5
Row = list[str]


class Entry(NamedTuple):
    cell: Cell
    ours: Runs
    theirs: Published


def label(cell: Cell) -> str:
    return f"{cell}{' †' if paper.why_not_comparable(cell) else ''}"


def entries(summary: Summary, metric: str, method: str) -> Iterator[Entry]:
    for cell in paper.cells():
        ours = summary.find(RunOptions(cell, metric), method)
        if ours and (theirs := paper.published(cell, metric, method)):
            yield Entry(cell, ours, theirs)


def table(summary: Summary, task: str, metric: str) -> Iterator[Row]:
    key = f"paper_{metric}"
    for cell in (cell for cell in paper.cells() if cell.task == task):
        for place, method in enumerate(PAPER_METHODS):
            ours = summary.find(RunOptions(cell, metric), method)
            theirs = paper.published(cell, metric, method)
            assert theirs is not None
            utility, fairness = (
                (ours.spread("utility"), ours.spread(key)) if ours else ("not run",) * 2
            )
            row = ["" if place else label(cell), method, utility, f"{theirs.utility:.2f}"]
            row += [fairness, f"{theirs.fairness:.2f}"]
            if task == "link":
                row.append(
                    ours.inner("sampled").spread(key) if ours and cell.backbone == "gae" else ""
                )
            yield row


def yardstick(summary: Summary) -> list[tuple[Cell, float]]:
    """Vanilla's NDCG less the paper's, in the comparable SGC and GCN cells."""
    return [
        (cell, ours.mean("paper_ndcg") - theirs.fairness)
        for cell, ours, theirs in entries(summary, "ndcg", "vanilla")
        if cell.backbone != "gae" and not paper.why_not_comparable(cell)
    ]


def against_paper(summary: Summary) -> list[tuple[Cell, float, float, bool]]:
    """REDRESS's NDCG and utility less the paper's, and whether that is a miss."""
    gaps = [
        (cell, ours.mean("paper_ndcg") - theirs.fairness, ours.mean("utility") - theirs.utility)
        for cell, ours, theirs in entries(summary, "ndcg", "redress")
        if not paper.why_not_comparable(cell)
    ]
    return [(c, f, u, f < -FAIRNESS_MARGIN or u < -UTILITY_MARGIN) for c, f, u in gaps]


def against_method(summary: Summary, metric: str, method: str) -> list[tuple[Cell, float, float]]:
    """Another method's fairness and utility less REDRESS's, in each cell that has both."""
    return [
        (cell, *(other.mean(key) - ours.mean(key) for key in (f"paper_{metric}", "utility")))  # type: ignore[misc]
        for cell, ours, _ in entries(summary, metric, "redress")
        if (other := summary.find(RunOptions(cell, metric), method))
    ]
