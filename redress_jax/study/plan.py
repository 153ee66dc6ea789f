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

Runs = list[tuple[Settings, str]]


def _tables() -> Runs:
    return [
        (Settings(cell, metric), method)
        for cell, metric, method in product(paper.cells(), ("ndcg", "err"), PAPER_METHODS)
    ]


def _gamma() -> Runs:
    return [(Settings(cell, gamma=gamma), "redress") for cell, gamma in product(SWEPT_CELLS, GAMMAS)]


def _k() -> Runs:
    return [(Settings(cell, k=k), "redress") for cell, k in product(SWEPT_CELLS, LIST_LENGTHS)]


STUDIES: dict[str, Callable[[], Runs]] = {"tables": _tables, "gamma": _gamma, "k": _k}
