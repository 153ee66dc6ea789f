"""The results of the `peer` backbone beside its rivals, from our records."""

from collections.abc import Iterator
from typing import NamedTuple

from graphs import plan
from graphs.paper_tables import Row
from graphs.summary import Runs, Summary
from redress_jax.benchmark import paper
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell

NDCG = "paper_ndcg"
KEYS = {
    "node": ("utility", NDCG, "disagreement", "log_loss"),
    "link": ("utility", NDCG, "hits", "overlap_gain", "reach"),
}


class PeerCell(NamedTuple):
    cell: Cell
    plus: Runs
    sage: Runs | None
    hinted: Runs | None

    @property
    def published(self) -> float | None:
        """The paper's highest NDCG for REDRESS on this data, with either backbone."""
        cells = [each for each in paper.cells() if each._replace(backbone="peer") == self.cell]
        found = [paper.published(each, "ndcg", "redress") for each in cells]
        return max((each.fairness for each in found if each), default=None)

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
        if self.published is not None:
            yield [
                "",
                "the paper's best REDRESS",
                "",
                "",
                f"{self.published:.1f}",
                *[""] * (len(KEYS[self.cell.task]) - 2),
            ]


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
