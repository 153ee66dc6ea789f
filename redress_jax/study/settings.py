"""What a run is asked to do, and the schedule that follows from it."""

import math
from dataclasses import dataclass

from redress_jax.errors import InputError
from redress_jax.study import paper
from redress_jax.study.paper import Cell, Schedule

# For cells that the paper does not have. Its loss is then a mean over nodes, not a sum, so that
# its strength does not grow with the graph.
DEFAULT_SCHEDULE = Schedule(alpha=10.0, warmup_epochs=200, fair_epochs=100)


@dataclass(frozen=True)
class Settings:
    cell: Cell
    metric: str = "ndcg"
    k: int = 10
    gamma: float = 1.0
    alpha: float | None = None  # None for the cell's own
    utility: str | None = None  # None for the task's own
    max_utility_drop: float = 1.0  # in points
    # What `plus` uses, which the ablation varies.
    fair_nodes: str = "all"  # or "not-test" or "train"
    recall: bool = True

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InputError(f"--k must be at least 1, not {self.k}.")
        for name in ("gamma", "alpha", "max_utility_drop"):
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and value >= 0):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} must be a finite number of at least 0, not {value}.")

    @property
    def is_papers(self) -> bool:
        return paper.schedule(self.cell, self.metric) is not None

    @property
    def schedule(self) -> Schedule:
        schedule = paper.schedule(self.cell, self.metric) or DEFAULT_SCHEDULE
        return schedule if self.alpha is None else schedule._replace(alpha=self.alpha)
