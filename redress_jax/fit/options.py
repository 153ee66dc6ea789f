"""What training on a user's data is asked for."""

from dataclasses import dataclass
from typing import Any

from redress_jax.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.errors import InputError
from redress_jax.fit.loop import Method
from redress_jax.fit.methods import Goal, choose_method
from redress_jax.fit.task import Task
from redress_jax.fit.terms import Scope
from redress_jax.metrics.utility import UTILITIES
from redress_jax.models.network import Network, OwnNetwork
from redress_jax.own_parts import describe_part
from redress_jax.peers.search import MAX_K


@dataclass(frozen=True)
class TrainOptions:
    method: Any = "plus"
    backbone: Any = None  # None for whichever suits the data
    max_utility_drop: float = 1.0  # in points
    utility: str | None = None  # None for the task's own
    k: int = 10
    seed: int = 0
    max_group_widening: float | None = None  # in points
    monotone: Any = None  # directions by column, for a layer

    def __post_init__(self) -> None:
        choose_method(self.method)
        widening = self.max_group_widening
        # Plain values, because NumPy's scalars would not go into JSON.
        vars(self).update(
            max_utility_drop=check_number(
                "max_utility_drop", self.max_utility_drop, 100, " points"
            ),
            max_group_widening=widening and check_number("max_group_widening", widening, 100),
            utility=self.utility and check_choice("utility", self.utility, UTILITIES),
            k=check_whole("k", self.k, 1, MAX_K),
            seed=check_whole("seed", self.seed, 0, MAX_SEED),
        )

    @property
    def method_name(self) -> str:
        return choose_method(self.method)[0]

    def check_groups(self, group: Any) -> None:
        if self.max_group_widening is not None and group is None:
            raise InputError("`max_group_widening` needs `group`.")

    def method_for(self, task: Task, scope: Scope, **goal: Any) -> Method:
        return choose_method(self.method)[1](Goal(task, scope, self.max_utility_drop, **goal))

    def identity(self, network: Network) -> str:
        """Changes if the settings do, or the fields or source of a user's own parts."""
        own = [self.method] * (not isinstance(self.method, str) or ":" in self.method)
        own += [network.module] * isinstance(network, OwnNetwork)
        return repr([self.to_json(network.name), network.to_json(), *map(describe_part, own)])

    def to_json(self, backbone_name: str | None) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "monotone"}
        return plain | {"method": self.method_name, "backbone": backbone_name}
