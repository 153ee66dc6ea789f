"""The figures and settings that Dong et al. (KDD 2021) published, by cell of their tables."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Cell(NamedTuple):
    task: str
    dataset: str
    backbone: str
    oracle: str

    def __str__(self) -> str:
        return f"{self.dataset}-{self.backbone}-{self.oracle}"


class Schedule(NamedTuple):
    """The paper's way to train: fixed numbers of epochs, and a loss of fixed strength."""

    alpha: float
    warmup_epochs: int
    fair_epochs: int
    gamma: float = 1.0


class Published(NamedTuple):
    """In percent."""

    utility: float
    utility_sd: float
    fairness: float
    fairness_sd: float


@cache
def _rows(name: str) -> list[tuple[Cell, dict[str, str]]]:
    lines = (files(__package__) / "published" / name).read_text(encoding="utf-8").splitlines()
    return [(Cell(*(row[key] for key in Cell._fields)), row) for row in csv.DictReader(lines)]


def cells() -> list[Cell]:
    """The paper's 24 cells, in the order of its tables."""
    return list(dict.fromkeys(cell for cell, _ in _rows("results.csv")))


def schedule(cell: Cell, metric: str) -> Schedule | None:
    for found, row in _rows("settings.csv"):
        if (found, row["metric"]) == (cell, metric):
            return Schedule(float(row["alpha"]), int(row["warmup_epochs"]), int(row["fair_epochs"]))
    return None


def published(cell: Cell, metric: str, method: str) -> Published | None:
    for found, row in _rows("results.csv"):
        if (found, row["metric"], row["method"]) == (cell, metric, method):
            return Published(*(float(row[key]) for key in Published._fields))
    return None


def why_not_comparable(cell: Cell) -> str | None:
    """Why the paper's fairness figures for this cell have another yardstick, if they do."""
    if (cell.task, cell.backbone) == ("node", "gcn"):
        return "the authors fed the node GCN propagated features and measured with dropout on"
    if (cell.dataset, cell.oracle) == ("phy", "jaccard"):
        return "the authors' Jaccard oracle for Phy is a precomputed file with no known recipe"
    if (cell.dataset, cell.oracle) == ("facebook", "jaccard"):
        return "the authors' Jaccard oracle for Facebook saw half of the adjacency matrix"
    return None
