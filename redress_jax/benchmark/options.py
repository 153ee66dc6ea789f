"""What a comparison is asked to do, and the schedule that follows from it."""

from dataclasses import asdict, dataclass
from typing import Any

from redress_jax.benchmark import paper
from redress_jax.benchmark.paper import Cell
from redress_jax.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.gains import METRICS
from redress_jax.metrics.utility import UTILITIES
from redress_jax.training.methods import Schedule

# For cells that the paper does not have. Its loss is then a mean over nodes, not a sum, so that
# its strength does not grow with the graph.
DEFAULT_SCHEDULE = Schedule(alpha=10.0, warmup_epochs=200, fair_epochs=100)
FAIR_NODES = ("train", "not-test", "all")


@dataclass(frozen=True)
class RunOptions:
    cell: Cell
    metric: str = "ndcg"
    k: int = 10
    gamma: float = 1.0
    alpha: float | None = None  # None for the cell's own
    utility: str | None = None  # None for the task's own
    max_utility_drop: float = 1.0  # in points
    fair_nodes: str | None = None  # None for each method's own
    recall: bool = True  # Without it, `plus` steers the paper's loss alone, for the ablation.

    def __post_init__(self) -> None:
        vars(self).update(
            metric=check_choice("metric", self.metric, METRICS),
            k=check_whole("k", self.k, 1, MAX_SEED),
            gamma=check_number("gamma", self.gamma),
            alpha=self.alpha and check_number("alpha", self.alpha),
            utility=self.utility and check_choice("utility", self.utility, UTILITIES),
            max_utility_drop=check_number("max_utility_drop", self.max_utility_drop),
            fair_nodes=self.fair_nodes and check_choice("fair_nodes", self.fair_nodes, FAIR_NODES),
        )

    @property
    def is_papers(self) -> bool:
        return paper.schedule(self.cell, self.metric) is not None

    @property
    def schedule(self) -> Schedule:
        schedule = paper.schedule(self.cell, self.metric) or DEFAULT_SCHEDULE
        alpha = schedule.alpha if self.alpha is None else self.alpha
        return schedule._replace(alpha=alpha, gamma=self.gamma)

    def to_json(self) -> dict[str, Any]:
        """The settings in force, flat."""
        fields, schedule = asdict(self), self.schedule._asdict()
        del schedule["scale"]  # It follows from the cell.
        return {**fields.pop("cell")._asdict(), **fields, **schedule}
