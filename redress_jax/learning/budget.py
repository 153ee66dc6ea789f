"""The fairest model within a utility budget, found in one steered run.

First a vanilla model is trained and early-stopped on validation utility. Training then goes on
from it with a fairness term. After every few epochs the term's strength is raised if validation
utility is above the budget's floor, and lowered if it is below. The fairest checkpoint above the
floor is kept. A `Search` holds all of this state, so a stored one can be resumed.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from redress_jax.learning.train import (
    EPOCHS_PER_CHECK,
    Loss,
    Problem,
    Progress,
    State,
    advance,
    init,
    predict,
)
from redress_jax.learning.utility import Utility

FIRST_GAMMA = 0.1
GAMMA_RANGE = (1e-4, 100.0)
# The most that one check changes log(gamma) by, at the start of the fair epochs.
STEERING = 0.5
# Steering treats a smaller budget as this one, or noise would swing gamma fully at every check.
SMALLEST_SCALE = 0.005
# The learning rate falls from the first of these multiples of the problem's to the second.
RATE_RANGE = (2.0, 0.2)


class Effort(NamedTuple):
    vanilla_epochs: int = 500
    patience: int = 100  # epochs without a better validation utility
    fair_epochs: int = 500


class Goal(NamedTuple):
    """What to optimise, and how to judge outputs on validation data."""

    term: Loss
    utility: Callable[[np.ndarray], Utility]
    fairness: Callable[[np.ndarray], float]  # higher is fairer
    budget: float  # the utility that may be lost, as a fraction


class Check(NamedTuple):
    """The validation figures of one checkpoint."""

    epoch: int  # fair epochs so far
    gamma: float
    utility: float
    fairness: float
    error: float  # the standard error of its difference from vanilla's utility


class Search(NamedTuple):
    state: State
    vanilla: Any  # parameters of the best vanilla model so far
    vanilla_utility: float
    vanilla_epoch: int
    fairest: Any  # parameters of the chosen checkpoint
    checks: tuple[Check, ...] = ()  # empty until vanilla is done; then vanilla's comes first
    chosen: int = 0  # the place in `checks` of the fairest within budget
    gamma: float = FIRST_GAMMA  # for the next epochs

    def is_vanilla_done(self, effort: Effort) -> bool:
        last = min(effort.vanilla_epochs, self.vanilla_epoch + effort.patience)
        return bool(self.checks) or int(self.state.epoch) >= last


def start(problem: Problem, seed: int, params: Any = None) -> Search:
    """A search from random weights, or warm-started from `params`."""
    state = init(problem, seed)
    state = state if params is None else state._replace(params=params)
    return Search(state, state.params, -1.0, 0, state.params)


def finish(
    problem: Problem,
    goal: Goal,
    search: Search,
    effort: Effort,
    progress: Progress | None = None,
    on_check: Callable[[Search], None] = lambda _: None,
) -> Search:
    """Carry `search` on to its end. `on_check` sees each stage, and may store it."""
    while not search.is_vanilla_done(effort):
        search = train_vanilla(problem, goal, search, progress)
        on_check(search)
    outputs = _outputs(problem, search.vanilla)
    reference = goal.utility(outputs)
    if not search.checks:
        # Adam's record of the small gradients near convergence would make the next steps huge.
        fresh = init(problem, 0).optimiser
        search = search._replace(
            state=search.state._replace(params=search.vanilla, optimiser=fresh),
            fairest=search.vanilla,
            checks=(Check(0, 0.0, reference.value, goal.fairness(outputs), 0.0),),
        )
    while search.checks[-1].epoch < effort.fair_epochs:
        search = _train_fair(problem, goal, search, effort, reference, progress)
        on_check(search)
    return search


def train_vanilla(
    problem: Problem, goal: Goal, search: Search, progress: Progress | None
) -> Search:
    """The search one check further into its vanilla stage."""
    state = advance(problem, search.state, EPOCHS_PER_CHECK, progress=progress)
    utility = goal.utility(_outputs(problem, state.params)).value
    if utility <= search.vanilla_utility:
        return search._replace(state=state)
    return search._replace(
        state=state, vanilla=state.params, vanilla_utility=utility, vanilla_epoch=int(state.epoch)
    )


def _train_fair(
    problem: Problem,
    goal: Goal,
    search: Search,
    effort: Effort,
    reference: Utility,
    progress: Progress | None,
) -> Search:
    done = search.checks[-1].epoch
    remaining = (1 + math.cos(math.pi * done / effort.fair_epochs)) / 2
    rate = problem.learning_rate * (RATE_RANGE[1] + (RATE_RANGE[0] - RATE_RANGE[1]) * remaining)
    slowed = replace(problem, learning_rate=rate)
    state = advance(slowed, search.state, EPOCHS_PER_CHECK, goal.term, search.gamma, progress)
    outputs = _outputs(problem, state.params)
    utility = goal.utility(outputs)
    check = Check(
        done + EPOCHS_PER_CHECK,
        search.gamma,
        utility.value,
        goal.fairness(outputs),
        utility.error_against(reference),
    )
    # Picking the best of many noisy checks flatters it, so part of the budget is held back.
    slack = check.utility - reference.value + goal.budget - min(check.error, goal.budget / 2)
    if slack >= 0 and check.fairness > search.checks[search.chosen].fairness:
        search = search._replace(fairest=state.params, chosen=len(search.checks))
    # Aiming a little above the floor leaves most checks eligible.
    push = np.clip(slack / max(goal.budget, SMALLEST_SCALE) - 0.1, -1, 1)
    gamma = float(np.clip(search.gamma * math.exp(STEERING * push), *GAMMA_RANGE))
    return search._replace(state=state, checks=(*search.checks, check), gamma=gamma)


def _outputs(problem: Problem, params: Any) -> np.ndarray:
    return np.asarray(predict(problem, params))


def explain(search: Search, budget: float) -> list[str]:
    """What the search chose, in words, and what to be wary of."""
    vanilla, chosen = search.checks[0], search.checks[search.chosen]
    points = f"{100 * budget:g}-point budget"
    if search.chosen:
        lines = [
            f"Chose fair epoch {chosen.epoch}, at strength {chosen.gamma:.3g}: validation utility "
            f"{100 * chosen.utility:.2f} against vanilla's {100 * vanilla.utility:.2f} "
            f"(early-stopped at epoch {search.vanilla_epoch}), within the {points}."
        ]
    else:
        lines = [
            f"Nothing fairer than the vanilla model fits the {points}, so that model is kept. "
            "A larger --max-utility-drop may find one."
        ]
    error = chosen.error if search.chosen else float(np.median([c.error for c in search.checks]))
    if error > budget:
        lines.append(
            f"Warning: the validation set is too small to resolve a {points}. It measures a "
            f"change in utility with a standard error of {100 * error:.1f} points."
        )
    return lines
