"""The results of the `peer` backbone beside its rivals, from our records."""

from collections.abc import Iterator
from typing import NamedTuple

from redress_jax.benchmark import paper
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell, Published
from study import plan
from study.paper_tables import Row
from study.summary import Runs, Summary

NDCG = "paper_ndcg"
KEYS = {
    "node": ("utility", NDCG, "disagreement", "log_loss"),
    "link": ("utility", NDCG, "hits", "partner_overlap", "random_partner_overlap"),
}


class PeerCell(NamedTuple):
    cell: Cell
    plus: Runs
    sage: Runs | None
    hinted: Runs | None

    @property
    def published(self) -> list[Published]:
        """The paper's REDRESS with each backbone that can be compared."""
        cells = [each for each in paper.cells() if each._replace(backbone="peer") == self.cell]
        comparable = [each for each in cells if not paper.why_not_comparable(each)]
        return [found for each in comparable if (found := paper.published(each, "ndcg", "redress"))]

    @property
    def is_ahead_of_gfairhint(self) -> bool:
        """Fairer than it is with the REDRESS loss, and at least as useful."""
        assert self.hinted is not None
        return all(self.plus.mean(key) >= self.hinted.mean(key) for key in ("utility", NDCG))

    @property
    def is_matched_by_untrained(self) -> bool:
        untrained = self.plus.inner("alternatives").inner("untrained")
        return untrained.mean(NDCG) >= self.plus.mean(NDCG) - 1

    @property
    def has_fewer_hits_than_allocation(self) -> bool:
        allocation = self.plus.inner("alternatives").inner("allocation")
        return self.plus.mean("hits") < allocation.mean("hits")

    def rows(self) -> Iterator[Row]:
        alternatives = self.plus.inner("alternatives")
        models = {
            "sage, vanilla": self.sage,
            "GFairHint": self.hinted and self.hinted.inner("reference"),
            "GFairHint with the REDRESS loss": self.hinted,
            **{name: alternatives.inner(name) for name in alternatives.records[0]},
            "peer, vanilla": self.plus.inner("reference"),
            "**peer, plus**": self.plus,
        }
        name = f"{self.cell.dataset}, {self.cell.oracle}"
        for model, runs in models.items():
            if runs is not None:
                figures = (runs.figure(key) for key in KEYS[self.cell.task])
                yield [name, model, str(len(runs.records)), *figures]
                name = ""


def peer_cells(summary: Summary, *, unseen: bool = False) -> list[PeerCell]:
    found = []
    for cell in plan.UNSEEN_PEER_CELLS if unseen else plan.PEER_CELLS:
        sage = RunOptions(cell._replace(backbone="sage"))
        if plus := summary.find(RunOptions(cell), "plus"):
            rivals = (summary.find(sage, name) for name in ("early-stopped", "gfairhint-redress"))
            found.append(PeerCell(cell, plus, *rivals))
    return found


def peer_table(cells: list[PeerCell], task: str) -> list[Row]:
    return [row for each in cells if each.cell.task == task for row in each.rows()]


def ratios(cells: list[PeerCell]) -> list[float]:
    """`peer`'s NDCG over the published REDRESS's, for each comparable cell of the paper."""
    return [each.plus.mean(NDCG) / theirs.fairness for each in cells for theirs in each.published]
