"""Phases that watch validation data: until utility peaks, and within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.metrics.utility import Utility
from redress_jax.steering import Steering
from redress_jax.training.loop import Check, Control, Fit, Vanilla
from redress_jax.training.scope import Judge
from redress_jax.training.step import Loss, Objective, Problem, restarted

_init, _update = jax.jit(Steering.init), jax.jit(Steering.update)


class Bound(NamedTuple):
    """Something beside utility that fairness may cost only so much of."""

    room: Callable[[np.ndarray], float]  # from outputs to the `room` of `Steering.update`
    term: Loss | None = None  # joins the fairness term, to hold the bound

    @staticmethod
    def on(figure: Callable[[np.ndarray], Utility], vanilla: Utility, allowance: float) -> "Bound":
        """`figure` may fall by the `allowance`, less a margin for noise like that of utility."""

        def room(outputs: np.ndarray) -> float:
            found = figure(outputs)
            held_back = min(found.error_against(vanilla), allowance / 2)
            return (found.value - vanilla.value + allowance - held_back) / max(allowance, 1e-3)

        return Bound(room)

    @staticmethod
    def passing(test: Callable[[np.ndarray], bool], term: Loss | None = None) -> "Bound":
        """For a figure too coarse to steer by. A failure lowers gamma a little."""
        return Bound(lambda outputs: np.inf if test(outputs) else -0.25, term)


# From vanilla's parameters, and a function that tries others and tells whether they fit the budget.
Search = Callable[[Any, Callable[[Any, float], bool]], None]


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
    bounds: Sequence[Bound] = ()
    search: Search | None = None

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
        fit = fit._replace(state=state, steering=steering, checks=checks)
        return fit if self.search is None else self._searched(self.search, fit, problem)

    def gamma(self, fit: Fit) -> float:
        assert fit.steering is not None
        return float(fit.steering.gamma)

    def check(self, fit: Fit, problem: Problem, epochs: int) -> Fit:
        return self._tried(fit, problem, fit.state.params, epochs, self.gamma(fit))

    def is_done(self, fit: Fit) -> bool:
        """Only before it starts, if an earlier attempt has found a fairer model."""
        return not fit.phase_epoch and bool(fit.chosen.epoch)

    def _tried(self, fit: Fit, problem: Problem, params: Any, epochs: int, gamma: float) -> Fit:
        outputs = problem.outputs(params)
        utility = self.utility(outputs)
        figures = {
            "utility": utility.value,
            "fairness": self.judge(outputs),
            "error": utility.error_against(self._vanilla_utility),
        }
        room = min((float(bound.room(outputs)) for bound in self.bounds), default=np.inf)
        check = Check(fit.checks[-1].epoch + epochs, gamma, **figures, refused=room < 0)
        steering = _update(self.steering, fit.steering, params, **figures, room=room)
        return fit._replace(steering=steering, checks=(*fit.checks, check))

    def _searched(self, search: Search, fit: Fit, problem: Problem) -> Fit:
        """Each try counts as an epoch, and its strength stands for gamma."""

        def fits_budget(params: Any, strength: float) -> bool:
            nonlocal fit
            fit = self._tried(fit, problem, params, 1, strength)
            return fit.steering is not None and bool(fit.steering.slack >= 0)

        assert fit.vanilla is not None
        search(fit.vanilla.params, fits_budget)
        return fit

    @cached_property
    def _vanilla_utility(self) -> Utility:
        return self.utility(self.vanilla_outputs)
