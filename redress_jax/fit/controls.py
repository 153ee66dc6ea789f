"""Phases that watch validation data: until utility peaks, and within a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from redress_jax.fit.loop import Check, Control, Fit, Vanilla
from redress_jax.fit.scope import Judge
from redress_jax.fit.step import Objective, Problem, restarted
from redress_jax.metrics.utility import Utility
from redress_jax.steering import Steering

_init, _update = jax.jit(Steering.init), jax.jit(Steering.update)


@dataclass(frozen=True)
class EarlyStopping(Control):
    """Keeps the most useful model as `fit.vanilla`, until `patience` epochs bring no better."""

    utility: Callable[[np.ndarray], Utility]
    patience: int

    def begin(self, fit: Fit, problem: Problem, objective: Objective) -> Fit:
        # Random weights are no candidate, but the model of a warm start is.
        is_warm, params = fit.vanilla is not None, fit.state.params
        utility = self.utility(problem.outputs(params)).value if is_warm else -np.inf
        return fit._replace(vanilla=Vanilla(params, utility, 0))

    def check(self, fit: Fit, problem: Problem, epochs: int) -> Fit:
        utility = self.utility(problem.outputs(fit.state.params)).value
        if fit.vanilla is not None and utility <= fit.vanilla.utility:
            return fit
        return fit._replace(vanilla=Vanilla(fit.state.params, utility, fit.phase_epoch))

    def is_done(self, fit: Fit) -> bool:
        return fit.vanilla is not None and fit.phase_epoch >= fit.vanilla.epoch + self.patience


@dataclass(frozen=True)
class Steered(Control):
    """Goes on from `fit.vanilla` under `steer`. After another like it, it is a second attempt."""

    steering: Steering
    utility: Callable[[np.ndarray], Utility]
    judge: Judge
    vanilla_outputs: np.ndarray
    accepts: Callable[[np.ndarray], bool] | None = None  # whether a checkpoint may be chosen at all

    def begin(self, fit: Fit, problem: Problem, objective: Objective) -> Fit:
        assert fit.vanilla is not None
        params, checks, inherited = fit.vanilla.params, fit.checks, fit.steering
        if checks and inherited is not None:
            steering = inherited._replace(gamma=np.float32(self.steering.initial_gamma))  # type: ignore[arg-type]
        else:
            utility, fairness = fit.vanilla.utility, self.judge(self.vanilla_outputs)
            steering = _init(self.steering, params, utility=utility, fairness=fairness)
            checks = (Check(0, 0.0, utility, fairness, 0.0),)
            if inherited is not None:  # A warm start goes on from the earlier fair model.
                params, steering = inherited.best_params, steering._replace(gamma=inherited.gamma)
        # Adam's record of the small gradients near convergence would make the next steps huge.
        state = restarted(fit.state, objective.optimiser, params)
        return fit._replace(state=state, steering=steering, checks=checks)

    def gamma(self, fit: Fit) -> float:
        assert fit.steering is not None
        return float(fit.steering.gamma)

    def check(self, fit: Fit, problem: Problem, epochs: int) -> Fit:
        outputs = problem.outputs(fit.state.params)
        utility = self.utility(outputs)
        figures = {
            "utility": utility.value,
            "fairness": self.judge(outputs),
            "error": utility.error_against(self._vanilla_utility),
        }
        check = Check(fit.checks[-1].epoch + epochs, self.gamma(fit), **figures, refused=False)
        if self.accepts and check.fairness > fit.chosen.fairness and not self.accepts(outputs):
            figures["fairness"], check = -np.inf, check._replace(refused=True)
        steering = _update(self.steering, fit.steering, fit.state.params, **figures)
        return fit._replace(steering=steering, checks=(*fit.checks, check))

    def is_done(self, fit: Fit) -> bool:
        """Only before it starts, if an earlier attempt has found a fairer model."""
        return not fit.phase_epoch and bool(fit.chosen.epoch)

    @cached_property
    def _vanilla_utility(self) -> Utility:
        return self.utility(self.vanilla_outputs)
