"""What training on a user's data is asked for."""

from dataclasses import dataclass
from typing import Any

from redress_jax.common.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.common.own_parts import describe_part
from redress_jax.metrics.utility import UTILITIES
from redress_jax.peers.search import MAX_K
from redress_jax.training.methods import METHODS, choose_method

MAX_NARROWING = 0.1  # A tenth fewer candidates may be offered, unless the user says otherwise.


@dataclass(frozen=True)
class TrainOptions:
    method: Any = "plus"
    backbone: Any = None  # None for whichever suits the data
    max_utility_drop: float = 1.0  # in points
    utility: str | None = None  # None for the task's own
    k: int = 10
    seed: int = 0
    max_group_widening: float | None = None  # in points
    max_narrowing: float = MAX_NARROWING

    def __post_init__(self) -> None:
        choose_method(self.method)
        widening = self.max_group_widening
        # Plain values, because NumPy's scalars would not go into JSON.
        vars(self).update(
            max_utility_drop=check_number(
                "max_utility_drop", self.max_utility_drop, 100, " points"
            ),
            max_group_widening=widening and check_number("max_group_widening", widening, 100),
            max_narrowing=check_number("max_narrowing", self.max_narrowing, 1, ", such as 0.1"),
            utility=self.utility and check_choice("utility", self.utility, UTILITIES),
            k=check_whole("k", self.k, 1, MAX_K),
            seed=check_whole("seed", self.seed, 0, MAX_SEED),
        )

    @property
    def method_name(self) -> str:
        return choose_method(self.method).name

    def identity(self, *backbone: Any) -> str:
        """A text that changes if the settings do, or the source of a user's own method."""
        own = "" if self.method_name in METHODS else describe_part(self.method)
        return repr([self.to_json(None), own, *backbone])

    def to_json(self, backbone_name: str | None) -> dict[str, Any]:
        return vars(self) | {"method": self.method_name, "backbone": backbone_name}
