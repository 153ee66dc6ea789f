"""What one run of a comparison is asked to do, and what follows from its recipe."""

from dataclasses import asdict, dataclass
from typing import Any

from redress_jax.benchmark import paper
from redress_jax.benchmark.paper import Cell, Schedule
from redress_jax.common.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.gains import METRICS
from redress_jax.metrics.utility import UTILITIES

RECIPES = ("paper", "tuned")
# For cells that the paper does not have. Its loss is then a mean over nodes, not a sum, so that
# its strength does not grow with the graph.
DEFAULT_SCHEDULE = Schedule(alpha=10.0, warmup_epochs=200, fair_epochs=100)
FAIR_NODES = ("train", "not-test", "all")
# By task, the figures that can pick a checkpoint: the paper's, and that of what people get.
FIGURES = {"node": ("ranking", "disagreement"), "link": ("ranking", "overlap-gain")}


@dataclass(frozen=True)
class RunOptions:
    cell: Cell
    metric: str = "ndcg"
    k: int = 10
    gamma: float | None = None  # a fixed weight; None for each method's own way to set it
    alpha: float | None = None  # None for the recipe's own
    utility: str | None = None  # None for the task's own
    max_utility_drop: float = 1.0  # in points
    fair_nodes: str | None = None  # None for each method's own
    recall: bool = True  # Without it, `plus` steers the paper's loss alone, for the ablation.
    recipe: str = "paper"
    select_by: str | None = None  # None for the backbone's own

    def __post_init__(self) -> None:
        # Plain values, because NumPy's scalars would not go into JSON.
        checked: dict[str, Any] = {
            "metric": check_choice("metric", self.metric, METRICS),
            "k": check_whole("k", self.k, 1, MAX_SEED),
            "max_utility_drop": check_number("max_utility_drop", self.max_utility_drop),
            "recipe": check_choice("recipe", self.recipe, RECIPES),
        }
        for name in ("gamma", "alpha"):
            if getattr(self, name) is not None:
                checked[name] = check_number(name, getattr(self, name))
        choices: dict[str, Any] = {
            "utility": UTILITIES,
            "fair_nodes": FAIR_NODES,
            "select_by": FIGURES[self.cell.task],
        }
        for name, allowed in choices.items():
            if getattr(self, name) is not None:
                checked[name] = check_choice(name, getattr(self, name), allowed)
        vars(self).update(checked)

    @property
    def is_tuned(self) -> bool:
        return self.recipe == "tuned"

    @property
    def is_papers(self) -> bool:
        """Whether the run repeats one of the paper's, and so can stand beside its figures."""
        return not self.is_tuned and paper.schedule(self.cell, self.metric) is not None

    @property
    def schedule(self) -> Schedule:
        """Under `tuned`, the tuned vanilla model takes the place of its warm-up."""
        published = paper.schedule(self.cell, self.metric) if self.is_papers else None
        schedule = published or DEFAULT_SCHEDULE
        if self.alpha is not None:
            schedule = schedule._replace(alpha=self.alpha)
        if self.gamma is not None:
            schedule = schedule._replace(gamma=self.gamma)
        return schedule

    def to_json(self) -> dict[str, Any]:
        """The settings in force, flat."""
        fields = asdict(self)
        del fields["cell"]
        if self.is_tuned:
            return self.cell._asdict() | fields
        return self.cell._asdict() | fields | self.schedule._asdict()


def default_recipe(cell: Cell) -> str:
    """The paper's recipe leaves vanilla underfitted, so it serves only to repeat the paper."""
    return "paper" if cell in paper.cells() else "tuned"
