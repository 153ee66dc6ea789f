"""The results of `plus`, from our records."""

from collections.abc import Iterator
from typing import NamedTuple

from graphs import plan
from graphs.paper_tables import Row, label
from graphs.summary import Runs, Summary
from redress_jax.benchmark import paper
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell, Published

NDCG = "paper_ndcg"


def both(runs: Runs | None, fairness: str = NDCG) -> str:
    return f"{runs.mean('utility'):.2f} / {runs.mean(fairness):.2f}" if runs else "not run"


def drop(plus: Runs) -> float:
    """Test utility given up against the early-stopped vanilla model, in points."""
    return plus.inner("reference").mean("utility") - plus.mean("utility")


class CellComparison(NamedTuple):
    """`plus` against REDRESS in one of the paper's cells."""

    cell: Cell
    plus: Runs
    redress: Runs | None
    published: Published

    @property
    def redress_is_within_budget(self) -> bool:
        floor = (
            self.plus.inner("reference").mean("utility") - RunOptions(self.cell).max_utility_drop
        )
        return self.redress is not None and self.redress.mean("utility") >= floor

    @property
    def plus_is_fairer(self) -> bool:
        return self.redress is not None and self.plus.mean(NDCG) > self.redress.mean(NDCG)

    @property
    def is_comparable(self) -> bool:
        return not paper.why_not_comparable(self.cell)

    @property
    def ratio(self) -> float:
        return self.plus.mean(NDCG) / self.published.fairness

    @property
    def drop(self) -> float:
        return drop(self.plus)

    @property
    def row(self) -> Row:
        return [
            label(self.cell),
            both(self.plus.inner("reference")),
            both(self.redress)
            + (" ‡" if self.redress and not self.redress_is_within_budget else ""),
            self.plus.spread("utility"),
            self.plus.spread(NDCG),
            f"{self.published.utility:.2f} / {self.published.fairness:.2f}",
            f"{self.ratio:.2f}" if self.is_comparable else "",
        ]


def contests(summary: Summary) -> list[CellComparison]:
    return [
        CellComparison(cell, plus, summary.find(RunOptions(cell), "redress"), published)
        for cell in paper.cells()
        if (plus := summary.find(RunOptions(cell), "plus"))
        and (published := paper.published(cell, "ndcg", "redress"))
    ]


def regimes(summary: Summary) -> Iterator[Row]:
    """Each node cell's models, by the nodes that their fairness loss saw."""
    for contest in (contest for contest in contests(summary) if contest.cell.task == "node"):
        held_out = summary.find(RunOptions(contest.cell, fair_nodes="not-test"), "plus")
        models = [
            ("early-stopped vanilla", "none", contest.plus.inner("reference")),
            ("the same, smoothed", "all", contest.plus.inner("alternatives").inner("smooth")),
            ("redress", "training", contest.redress),
            ("plus", "all but test", held_out),
            ("plus", "all", contest.plus),
        ]
        if contest.cell not in plan.HELD_OUT_CELLS:
            del models[3]
        for place, (name, nodes, runs) in enumerate(models):
            yield ["" if place else str(contest.cell), name, nodes, *_classifier_figures(runs)]


def headline(summary: Summary) -> Iterator[Row]:
    """`plus` and `redress` on the same nodes, beside smoothing and the control."""

    def find(method: str, fair_nodes: str | None = None) -> Runs | None:
        return summary.find(RunOptions(plan.HEADLINE_CELL, fair_nodes=fair_nodes), method)

    if plus := find("plus"):
        models = [
            ("early-stopped vanilla", "none", plus.inner("reference")),
            ("the same, with its logits moved and no class changed", "all", find("same-classes")),
            ("the same, smoothed over peers", "all", plus.inner("alternatives").inner("smooth")),
            ("`redress`", "training", find("redress")),
            ("`plus`", "training", find("plus", "train")),
            ("`redress`", "all", find("redress", "all")),
            ("`plus`", "all", plus),
        ]
        for name, nodes, runs in models:
            keys = ("utility", "disagreement", "log_loss", NDCG)
            yield [name, nodes, *(runs.figure(key) if runs else "not run" for key in keys)]


def sage(summary: Summary) -> Iterator[Row]:
    for cell in plan.SAGE_CELLS:
        if plus := summary.find(RunOptions(cell, max_utility_drop=plan.SAGE_BUDGET), "plus"):
            theirs = (
                paper.published(cell._replace(backbone=b), "ndcg", "redress")
                for b in ("gcn", "gae")
            )
            yield [
                cell.dataset,
                both(plus.inner("reference")),
                plus.spread("utility"),
                plus.spread(NDCG),
                *(f"{each.utility:.2f} / {each.fairness:.2f}" for each in theirs if each),
            ]


def unseen(summary: Summary) -> Iterator[Row]:
    for cell in plan.UNSEEN_CELLS:
        if plus := summary.find(RunOptions(cell), "plus"):
            fixed = [summary.find(RunOptions(cell), method) for method in ("vanilla", "redress")]
            others = (both(runs, "ndcg") for runs in (*fixed, plus.inner("reference")))
            yield [str(cell), *others, plus.spread("utility"), plus.spread("ndcg")]


def ablation(summary: Summary) -> Iterator[Row]:
    steps = [plan.ablation_steps(cell) for cell in plan.ABLATED_CELLS]
    yield [
        "redress",
        *(both(summary.find(RunOptions(cell), "redress")) for cell in plan.ABLATED_CELLS),
    ]
    for name in steps[0]:
        found = (both(summary.find(s[name], "plus")) if name in s else "as above" for s in steps)
        yield [f"+ {name}", *found]


def _classifier_figures(runs: Runs | None) -> Row:
    if runs is None:
        return ["not run"] * 5
    log_loss = runs.figure("log_loss")
    # Records without a log loss have uncalibrated probabilities, whose NDCG rewards flat ones.
    calibrated = [log_loss, runs.figure("probability_ndcg") if log_loss else ""]
    return [*map(runs.figure, ("utility", NDCG, "peer_agreement")), *calibrated]
