"""Running epochs, and the record of how far a fit has come."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.common import notices
from redress_jax.core.steering import SteeringState
from redress_jax.metrics.trace import Check, Trace
from redress_jax.training import devices
from redress_jax.training.step import Objective, Problem, State, advance

# The host looks at the model, and may change gamma and the learning rate, only this often.
EPOCHS_PER_CHECK = 10


@dataclass(frozen=True, eq=False)
class Optimisation:
    """What a procedure trains, for which objective, and at which learning rate."""

    problem: Problem
    objective: Objective
    rate: Callable[[int], Any]  # of the epochs that the procedure has run so far
    # On a large graph, steps train on batches, and `problem` is only the sample that is checked.
    # This draws a batch from the number of all epochs so far.
    draw_batch: Callable[[int], tuple[Problem, Objective]] | None = None

    def run(self, state: State, done: int, limit: int, gamma: float) -> tuple[State, int]:
        """Train until the next check, after `done` of `limit` epochs. Also gives the new `done`."""
        count = min(EPOCHS_PER_CHECK, limit - done)
        if self.draw_batch is None:
            problem = self._problem_on_devices
            objective = self._objective_on_devices
        else:
            problem, objective = self.draw_batch(int(state.epoch))
            problem, objective = devices.replicate((problem, objective))
        state = advance(problem, objective, state, count, self.rate(done), gamma)
        notices.count_epochs(count)
        return state, done + count

    def outputs(self, params: Any) -> np.ndarray:
        return self._problem_on_devices.outputs(params)

    # Arrays are placed once. JAX would otherwise copy them to the devices for every step.
    @cached_property
    def _problem_on_devices(self) -> Problem:
        return devices.split_edges(self.problem)

    @cached_property
    def _objective_on_devices(self) -> Objective:
        loss = devices.split_edges(self.objective.loss)
        term = devices.replicate(self.objective.term)
        return Objective(loss, term, devices.replicate(self.objective.optimiser))


class Vanilla(NamedTuple):
    """The most useful model without a fairness term, which a budget is held against."""

    params: Any
    utility: float
    epoch: int


class Fit(NamedTuple):
    """All that the procedures know, so that a stored one can be resumed."""

    state: State
    attempt: int = 0  # 0 while vanilla trains, and then the number of the attempt at fairness
    epoch: int = 0  # since that began
    vanilla: Vanilla | None = None
    steering: SteeringState | None = None
    checks: tuple[Check, ...] = ()  # vanilla's comes first
    figure: str = ""  # the name of the checks' figure of fairness

    @property
    def params(self) -> Any:
        """The result: the fairest model within the budget, or else vanilla."""
        if self.steering is not None:
            return self.steering.best_params
        assert self.vanilla is not None
        return self.vanilla.params

    @property
    def chosen(self) -> Check:
        """The result's check. Its epoch is 0 if that is the vanilla model."""
        if self.steering is None:
            return self.checks[0]
        return self.checks[int(self.steering.best_update)]

    @property
    def trace(self) -> Trace:
        return Trace(self.checks, self.chosen)

    def on_host(self) -> "Fit":
        """With NumPy's arrays, so that what follows is not tied to the devices that trained it."""
        state, vanilla, steering = jax.device_get((self.state, self.vanilla, self.steering))
        return self._replace(state=state, vanilla=vanilla, steering=steering)


OnCheck = Callable[[Fit], None]
"""Is shown the fit after each check, for instance to store it."""
