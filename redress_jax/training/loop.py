"""The one training loop. It runs a method's phases, and knows no task, model or fairness term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from redress_jax import notices
from redress_jax.steering import SteeringState
from redress_jax.training import devices
from redress_jax.training.step import Objective, Problem, State, advance, initial_state

# The host looks at the model, and may change gamma and the learning rate, only this often.
EPOCHS_PER_CHECK = 10


class Vanilla(NamedTuple):
    """The most useful model without a fairness term, which a budget is held against."""

    params: Any
    utility: float
    epoch: int


class Check(NamedTuple):
    """The validation figures of one checkpoint under a budget."""

    epoch: int  # fair epochs so far
    gamma: float
    utility: float
    fairness: float
    error: float  # the standard error of its difference from vanilla's utility
    refused: bool = False  # whether it broke a bound other than the budget


class Trace(NamedTuple):
    """The checkpoints under a budget, the reference model's first, and the one that was kept."""

    checks: tuple[Check, ...]
    chosen: Check

    @property
    def is_changed(self) -> bool:
        return self.chosen is not self.checks[0]

    @property
    def error(self) -> float:
        """The standard error with which validation measures a change in utility."""
        if self.is_changed:
            return self.chosen.error
        return float(np.median([check.error for check in self.checks]))


class Fit(NamedTuple):
    """All that the loop knows, so a stored one can be resumed."""

    state: State
    phase: int = 0
    phase_epoch: int = 0
    vanilla: Vanilla | None = None
    steering: SteeringState | None = None
    checks: tuple[Check, ...] = ()  # vanilla's comes first

    @property
    def params(self) -> Any:
        """The result: the fairest within budget, or else the most useful, or else the last."""
        if self.steering is not None:
            return self.steering.best_params
        return self.state.params if self.vanilla is None else self.vanilla.params

    @property
    def chosen(self) -> Check:
        """The result's check. Its epoch is 0 if that is the vanilla model."""
        return self.checks[0 if self.steering is None else int(self.steering.best_update)]

    @property
    def trace(self) -> Trace:
        return Trace(self.checks, self.chosen)


@dataclass(frozen=True)
class Control:
    """Trains for all of a phase's epochs at one gamma. Subclasses stop early, or steer it."""

    weight: float = field(default=1.0, kw_only=True)

    def begin(self, fit: Fit, problem: Problem, objective: Objective) -> Fit:
        return fit

    def gamma(self, fit: Fit) -> float:
        return self.weight

    def check(self, fit: Fit, problem: Problem, epochs: int) -> Fit:
        """Look at the model, which has just trained for `epochs` more."""
        return fit

    def is_done(self, fit: Fit) -> bool:
        return False


class Phase(NamedTuple):
    epochs: int
    objective: Objective
    rate: optax.Schedule  # of the epoch within the phase
    control: Control
    # From the epoch to what the next steps train on, in place of the problem that is checked.
    batch: Callable[[int], tuple[Problem, Objective]] | None = None


Method = Callable[[Problem, Fit | None], Sequence[Phase]]
"""The phases, as far as the fit so far decides them: later ones may hold on to vanilla."""


def fit(
    problem: Problem,
    method: Method,
    *,
    seed: int,
    start: Fit | None = None,
    resume: Fit | None = None,
    on_check: Callable[[Fit], None] | None = None,
) -> Fit:
    """Run the phases of `method` on every device that JAX sees.

    Args:
      start: a finished fit of a like problem, whose models to go on from.
      resume: an unfinished fit of this problem, as `on_check` saw it.
    """
    with devices.everywhere() as spread:
        problem = spread(problem)
        run = first_fit(problem, method, seed, start) if resume is None else resume
        while run.phase < len(phases := method(problem, run)):
            epochs, objective, rate, control, batch = phases[run.phase]
            objective = objective._replace(loss=spread(objective.loss))
            if not run.phase_epoch:
                run = control.begin(run, problem, objective)
            while (done := run.phase_epoch) < epochs and not control.is_done(run):
                count = min(EPOCHS_PER_CHECK, epochs - done)
                seen, aim = batch(int(run.state.epoch)) if batch else (problem, objective)
                state = advance(seen, aim, run.state, count, rate(done), control.gamma(run))
                notices.count_epochs(count)
                run = run._replace(state=state, phase_epoch=done + count)
                run = control.check(run, problem, count)
                if on_check:
                    on_check(run)
            run = run._replace(phase=run.phase + 1, phase_epoch=0)
        # On the host, so that what follows is not tied to these devices.
        return jax.device_get(run)


def first_fit(problem: Problem, method: Method, seed: int, start: Fit | None = None) -> Fit:
    state = initial_state(problem, method(problem, None)[0].objective.optimiser, seed)
    if start is None or start.vanilla is None:
        return Fit(state)
    steering = None
    if start.steering is not None and start.chosen.epoch:
        steering = start.steering._replace(gamma=np.float32(start.chosen.gamma))  # type: ignore[arg-type]
    state = state._replace(params=jax.device_put(start.vanilla.params))
    return Fit(state, vanilla=start.vanilla, steering=steering)
