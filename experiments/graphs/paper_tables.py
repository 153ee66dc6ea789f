"""The paper's tables from our records, and where the two differ."""

from collections.abc import Iterator
from typing import NamedTuple

from graphs.summary import Runs, Summary
from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import PAPER_METHODS
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell, Published

# In points: how far vanilla's NDCG may lie from the paper's, and REDRESS's figures below it.
YARDSTICK = 2.5
FAIRNESS_MARGIN = 1.0
UTILITY_MARGIN = 1.5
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
    """A row for each cell. Each method has utility / fairness, and the paper's in brackets."""
    for cell in paper.cells():
        ours = {method: summary.find(RunOptions(cell, metric), method) for method in PAPER_METHODS}
        if cell.task != task or not any(ours.values()):
            continue
        seeds = min(len(runs.records) for runs in ours.values() if runs)
        row = [label(cell), str(seeds)]
        for method, runs in ours.items():
            theirs = paper.published(cell, metric, method)
            assert theirs is not None
            figures = "not run"
            if runs:
                figures = f"{runs.figure('utility')}/{runs.figure(f'paper_{metric}')}"
            row.append(f"{figures} ({theirs.utility:.1f}/{theirs.fairness:.1f})")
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
