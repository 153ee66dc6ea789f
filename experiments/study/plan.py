"""The jobs behind each table and plot of docs/results.md."""

from collections.abc import Callable
from itertools import product
from typing import Any

from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import PAPER_METHODS
from redress_jax.benchmark.options import FIGURES, RunOptions
from redress_jax.benchmark.paper import Cell

GAMMAS = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4)
LIST_LENGTHS = (2, 5, 10, 20, 50, 100)
SWEPT_CELLS = (Cell("link", "facebook", "gae", "cosine"), Cell("node", "cs", "sgc", "jaccard"))
HEADLINE_CELL = Cell("node", "cs", "sgc", "cosine")
ABLATED_CELLS = (
    HEADLINE_CELL,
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

PEER_CELLS = tuple(dict.fromkeys(cell._replace(backbone="peer") for cell in paper.cells()))
UNSEEN_PEER_CELLS = tuple(
    Cell(task, name, "peer", "cosine")
    for task, name in product(("node", "link"), ("cora", "citeseer"))
)

TUNED_CELLS = (
    *(Cell("node", name, "sgc", "cosine") for name in ("cs", "phy", "cora")),
    Cell("link", "facebook", "gcn", "cosine"),
)

Plan = list[tuple[RunOptions, str]]


def tuned(cell: Cell, **settings: Any) -> RunOptions:
    """Every other study has the paper's recipe."""
    return RunOptions(cell, recipe="tuned", **settings)


def tuned_models(cell: Cell) -> dict[str, tuple[RunOptions, str]]:
    """The rows of a cell's table under the tuned recipe, by their titles."""
    usual = tuned(cell)
    simple = ["same-classes"] if cell.task == "node" else ["degrees", "allocation", "untrained"]
    models = {f"`{method}`": (usual, method) for method in ("vanilla", "smooth", *simple)}
    models["`redress` at gamma 1"] = (tuned(cell, gamma=1.0), "redress")
    for method in ("redress", "inform", "pfr", "gfairhint", "gfairhint-redress"):
        models[f"`{method}`"] = (usual, method)
    models["`plus`"] = (usual, "plus")
    outcome = FIGURES[cell.task][-1]
    models[f"`plus --select-by {outcome}`"] = (tuned(cell, select_by=outcome), "plus")
    return models


def _tuned() -> Plan:
    return [model for cell in TUNED_CELLS for model in tuned_models(cell).values()]


def _tables() -> Plan:
    return [
        (RunOptions(cell, metric), method)
        for cell, metric, method in product(paper.cells(), ("ndcg", "err"), PAPER_METHODS)
    ]


def _gamma() -> Plan:
    return [
        (RunOptions(cell, gamma=gamma), "redress") for cell, gamma in product(SWEPT_CELLS, GAMMAS)
    ]


def _k() -> Plan:
    return [(RunOptions(cell, k=k), "redress") for cell, k in product(SWEPT_CELLS, LIST_LENGTHS)]


def _plus() -> Plan:
    settings = [RunOptions(cell) for cell in (*paper.cells(), *UNSEEN_CELLS)]
    settings += [RunOptions(cell, max_utility_drop=SAGE_BUDGET) for cell in SAGE_CELLS]
    settings += [RunOptions(cell, fair_nodes="not-test") for cell in HELD_OUT_CELLS]
    settings.append(RunOptions(HEADLINE_CELL, fair_nodes="train"))
    beside = [
        (RunOptions(HEADLINE_CELL), "same-classes"),
        (RunOptions(HEADLINE_CELL, fair_nodes="all"), "redress"),
    ]
    unseen = product(map(RunOptions, UNSEEN_CELLS), ("vanilla", "redress"))
    return [*unseen, *beside, *((each, "plus") for each in settings)]


def ablation_steps(cell: Cell) -> dict[str, RunOptions]:
    """From the paper's loss to `plus` on another backbone, one change at a time."""
    steps = {"longer, steered training": RunOptions(cell, recall=False, fair_nodes="train")}
    if cell.task == "node":  # For links the paper's loss already covers all nodes.
        steps["all nodes"] = RunOptions(cell, recall=False)
    return steps | {
        "recall term": RunOptions(cell),
        "sage": RunOptions(cell._replace(backbone="sage")),
    }


def _ablation() -> Plan:
    steps = [settings for cell in ABLATED_CELLS for settings in ablation_steps(cell).values()]
    return [(settings, "plus") for settings in steps if (settings, "plus") not in _plus()]


def _peer() -> Plan:
    cells = (*PEER_CELLS, *UNSEEN_PEER_CELLS)
    yardsticks = [(RunOptions(cell._replace(backbone="sage")), "early-stopped") for cell in cells]
    return [*((RunOptions(cell), "plus") for cell in cells), *yardsticks]


def _rivals() -> Plan:
    """On `sage`, the strongest of the other backbones. It is slow, so not in every setting."""
    cells = [cell._replace(backbone="sage") for cell in PEER_CELLS]
    chosen = [
        cell
        for cell in cells
        if cell.dataset == "facebook" or (cell.oracle == "cosine" and cell.dataset != "phy")
    ]
    return [(RunOptions(cell), "gfairhint-redress") for cell in chosen]


STUDIES: dict[str, Callable[[], Plan]] = {
    "tuned": _tuned,
    "tables": _tables,
    "gamma": _gamma,
    "k": _k,
    "plus": _plus,
    "ablation": _ablation,
    "peer": _peer,
    "rivals": _rivals,
}
