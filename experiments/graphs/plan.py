"""The jobs behind each table and plot of docs/results.md."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import PAPER_METHODS
from redress_jax.benchmark.options import FIGURES, RunOptions
from redress_jax.benchmark.paper import Cell

GAMMAS = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4)
LIST_LENGTHS = (2, 5, 10, 20, 50, 100)
SWEPT_CELLS = (Cell("link", "facebook", "gae", "cosine"), Cell("node", "cs", "sgc", "jaccard"))
TUNED_CELLS = (
    *(Cell("node", name, "sgc", "cosine") for name in ("cs", "phy", "cora")),
    Cell("link", "facebook", "gcn", "cosine"),
)

Plan = list[tuple[RunOptions, str]]


class Job(NamedTuple):
    study: str
    settings: RunOptions
    method: str
    seed: int

    def describe(self) -> dict[str, Any]:
        return self.settings.to_json() | {"method": self.method}

    def __str__(self) -> str:
        return f"{self.study}: {self.settings.cell} {self.method}, seed {self.seed}"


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


STUDIES: dict[str, Callable[[], Plan]] = {
    "tuned": _tuned,
    "tables": _tables,
    "gamma": _gamma,
    "k": _k,
}
