"""The paper's tables from our records, and where the two differ."""

from collections.abc import Iterator
from typing import NamedTuple

from graphs.summary import Runs, Summary
from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import PAPER_METHODS
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell, Published
from studies.records import markdown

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


def table(summary: Summary, metric: str) -> str:
    """A row for each cell, and a column for each method, of those that were run at all."""
    methods = [method for method in PAPER_METHODS if any(entries(summary, metric, method))]
    rows = []
    for cell in paper.cells():
        ours = {method: summary.find(RunOptions(cell, metric), method) for method in methods}
        if any(ours.values()):
            figures = [_entry(cell, metric, method, runs) for method, runs in ours.items()]
            rows.append([label(cell), *figures])
    return markdown(["Cell", *(f"`{method}`" for method in methods)], rows)


def _entry(cell: Cell, metric: str, method: str, runs: Runs | None) -> str:
    """Utility/fairness, with the paper's in brackets. It counts its seeds if it has several."""
    theirs = paper.published(cell, metric, method)
    assert theirs is not None
    published = f"({theirs.utility:.1f}/{theirs.fairness:.1f})"
    if runs is None:
        return f"not run {published}"
    ours = f"{runs.figure('utility')}/{runs.figure(f'paper_{metric}')}"
    seeds = len(runs.records)
    return f"{ours} {published}" + (f", {seeds} seeds" if seeds > 1 else "")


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
