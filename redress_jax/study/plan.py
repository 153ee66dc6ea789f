"""The jobs behind each table and plot of docs/results.md."""

from collections.abc import Callable
from itertools import product

from redress_jax.study import paper
from redress_jax.study.paper import Cell
from redress_jax.study.settings import Settings

PAPER_METHODS = ("vanilla", "inform", "pfr", "redress")
GAMMAS = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4)
LIST_LENGTHS = (2, 5, 10, 20, 50, 100)
SWEPT_CELLS = (Cell("link", "facebook", "gae", "cosine"), Cell("node", "cs", "sgc", "jaccard"))
ABLATED_CELLS = (
    Cell("node", "cs", "sgc", "cosine"),
    Cell("link", "facebook", "gcn", "cosine"),
    Cell("link", "blogcatalog", "gcn", "jaccard"),
)
SAGE_CELLS = tuple(
    Cell("link", name, "sage", "cosine") for name in ("facebook", "blogcatalog", "flickr")
)
SAGE_BUDGET = 2.5
HELD_OUT_CELLS = tuple(cell for cell in paper.cells() if cell.backbone == "sgc")
# Left alone until the defaults of `plus` were fixed.
UNSEEN_CELLS = tuple(
    Cell("node", name, backbone, "cosine")
    for name, backbone in product(("cora", "citeseer"), ("sgc", "gcn"))
)

Runs = list[tuple[Settings, str]]


def _tables() -> Runs:
    return [
        (Settings(cell, metric), method)
        for cell, metric, method in product(paper.cells(), ("ndcg", "err"), PAPER_METHODS)
    ]


def _gamma() -> Runs:
    return [
        (Settings(cell, gamma=gamma), "redress") for cell, gamma in product(SWEPT_CELLS, GAMMAS)
    ]


def _k() -> Runs:
    return [(Settings(cell, k=k), "redress") for cell, k in product(SWEPT_CELLS, LIST_LENGTHS)]


def _plus() -> Runs:
    settings = [Settings(cell) for cell in (*paper.cells(), *UNSEEN_CELLS)]
    settings += [Settings(cell, max_utility_drop=SAGE_BUDGET) for cell in SAGE_CELLS]
    settings += [Settings(cell, fair_nodes="not-test") for cell in HELD_OUT_CELLS]
    unseen = product(map(Settings, UNSEEN_CELLS), ("vanilla", "redress"))
    return [*unseen, *((each, "plus") for each in settings)]


def ablation_steps(cell: Cell) -> dict[str, Settings]:
    """From the paper's loss to `plus` on another backbone, one change at a time."""
    steps = {"longer, steered training": Settings(cell, recall=False, fair_nodes="train")}
    if cell.task == "node":  # For links the paper's loss already covers all nodes.
        steps["all nodes"] = Settings(cell, recall=False)
    return steps | {"recall term": Settings(cell), "sage": Settings(cell._replace(backbone="sage"))}


def _ablation() -> Runs:
    steps = [settings for cell in ABLATED_CELLS for settings in ablation_steps(cell).values()]
    return [(settings, "plus") for settings in steps if (settings, "plus") not in _plus()]


STUDIES: dict[str, Callable[[], Runs]] = {
    "tables": _tables,
    "gamma": _gamma,
    "k": _k,
    "plus": _plus,
    "ablation": _ablation,
}
