"""Judging a checkpoint on validation data: does it fit the budget, and is it the fairest so far?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.core.steering import Steering
from redress_jax.metrics.trace import Check
from redress_jax.metrics.utility import Utility
from redress_jax.training.devices import replicate
from redress_jax.training.loop import Fit
from redress_jax.training.scope import Judge
from redress_jax.training.step import Loss

# A smaller allowance counts as this one when the share that is left is worked out.
LEAST_ALLOWANCE = 1e-3
# The `room` after a failed test: enough to rule the checkpoint out, and to lower gamma a little.
ROOM_AFTER_FAILURE = -0.25

_init_steering = jax.jit(Steering.init)
_update_steering = jax.jit(Steering.update)


class Bound(NamedTuple):
    """Something beside utility that fairness may cost only so much of."""

    room: Callable[[np.ndarray], float]  # from outputs to the `room` of `Steering.update`
    term: Loss | None = None  # joins the fairness term, to hold the bound

    @staticmethod
    def on(figure: Callable[[np.ndarray], Utility], vanilla: Utility, allowance: float) -> "Bound":
        """`figure` may fall by the `allowance`, less a margin for noise like that of utility."""

        def room(outputs: np.ndarray) -> float:
            found = figure(outputs)
            margin = min(found.error_against(vanilla), allowance / 2)
            left = found.value - vanilla.value + allowance - margin
            return left / max(allowance, LEAST_ALLOWANCE)

        return Bound(room)

    @staticmethod
    def passing(test: Callable[[np.ndarray], bool], term: Loss | None = None) -> "Bound":
        """For a figure that is too coarse to steer by."""
        return Bound(lambda outputs: np.inf if test(outputs) else ROOM_AFTER_FAILURE, term)


@dataclass(frozen=True, eq=False)
class Budget:
    """What a checkpoint may lose against vanilla, and the figure by which it is picked."""

    steering: Steering
    validate: Callable[[np.ndarray], Utility]
    judge: Judge
    vanilla_outputs: np.ndarray
    bounds: Sequence[Bound] = ()

    def open(self, fit: Fit) -> Fit:
        """The fit with vanilla as its first check, and so as the best model so far."""
        assert fit.vanilla is not None
        utility = fit.vanilla.utility
        fairness = self.judge(self.vanilla_outputs)
        steering = _init_steering(
            self.steering, fit.vanilla.params, utility=utility, fairness=fairness
        )
        first = Check(epoch=0, gamma=0.0, utility=utility, fairness=fairness, error=0.0)
        return fit._replace(steering=steering, checks=(first,))

    def check(self, fit: Fit, params: Any, outputs: np.ndarray, epochs: int, gamma: float) -> Fit:
        """The fit with one more check, of a model that has just had `epochs` at `gamma`."""
        utility = self.validate(outputs)
        error = utility.error_against(self._vanilla_utility)
        fairness = self.judge(outputs)
        room = min((float(bound.room(outputs)) for bound in self.bounds), default=np.inf)
        figures = {"utility": utility.value, "fairness": fairness, "error": error, "room": room}
        figures = replicate({name: np.float32(value) for name, value in figures.items()})
        arguments = replicate((self.steering, fit.steering, params))
        steering = _update_steering(*arguments, **figures)
        epoch = fit.checks[-1].epoch + epochs
        check = Check(epoch, gamma, utility.value, fairness, error, refused=room < 0)
        return fit._replace(steering=steering, checks=(*fit.checks, check))

    @cached_property
    def _vanilla_utility(self) -> Utility:
        return self.validate(self.vanilla_outputs)
