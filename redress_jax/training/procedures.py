"""The three ways to train: at a fixed weight, until utility peaks, and within a budget.

They know no task and no model. Each runs on every device that JAX sees. The last two go on from
any `Fit` that their `on_check` was shown, so an interrupted run can resume.

Each call of `optimisation.run` trains until the next check, which comes every ten epochs. Gamma is
the weight of the fairness term, and a budget is the validation utility that fairness may cost.
"""

from collections.abc import Callable

import jax
import numpy as np

from redress_jax.metrics.utility import Utility
from redress_jax.training import devices
from redress_jax.training.budget import Budget
from redress_jax.training.loop import Fit, OnCheck, Optimisation, Vanilla
from redress_jax.training.step import State


def train_at_fixed_weight(
    optimisation: Optimisation, state: State, epochs: int, gamma: float = 1.0
) -> State:
    """The state after so many `epochs` on `loss + gamma * term`."""
    done = 0
    with devices.everywhere():
        while done < epochs:
            state, done = optimisation.run(state, done, epochs, gamma)
        return jax.device_get(state)


def train_vanilla(
    optimisation: Optimisation,
    fit: Fit,
    validate: Callable[[np.ndarray], Utility],
    max_epochs: int,
    patience: int,
    on_check: OnCheck | None = None,
) -> Fit:
    """Keep the most useful checkpoint as `fit.vanilla`, until `patience` epochs bring no better."""
    with devices.everywhere():
        if fit.epoch == 0:
            # Random weights are no candidate, but the model of a warm start is.
            utility = -np.inf
            if fit.vanilla is not None:
                utility = validate(optimisation.outputs(fit.state.params)).value
            fit = fit._replace(vanilla=Vanilla(fit.state.params, utility, epoch=0))

        best = fit.vanilla
        assert best is not None
        while fit.epoch < min(max_epochs, best.epoch + patience):
            state, epoch = optimisation.run(fit.state, fit.epoch, max_epochs, gamma=0.0)
            utility = validate(optimisation.outputs(state.params)).value
            if utility > best.utility:
                best = Vanilla(state.params, utility, epoch)
            fit = fit._replace(state=state, epoch=epoch, vanilla=best)
            if on_check:
                on_check(fit)
        return fit.on_host()


def train_within_budget(
    optimisation: Optimisation,
    fit: Fit,
    budget: Budget,
    max_epochs: int,
    on_check: OnCheck | None = None,
) -> Fit:
    """Adjust gamma at each check, and keep the fairest checkpoint that is within `budget`."""
    with devices.everywhere():
        while fit.epoch < max_epochs:
            assert fit.steering is not None
            gamma = float(jax.device_get(fit.steering.gamma))
            state, epoch = optimisation.run(fit.state, fit.epoch, max_epochs, gamma)
            outputs = optimisation.outputs(state.params)
            fit = budget.check(fit, state.params, outputs, epoch - fit.epoch, gamma)
            fit = fit._replace(state=state, epoch=epoch)
            if on_check:
                on_check(fit)
        return fit.on_host()
