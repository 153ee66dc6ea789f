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

import jax
import numpy as np

from redress_jax.learning.link_loss import KeptScoresLoss, LinkLoss
from redress_jax.learning.node_task import TetheredLoss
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

# Too strong a start does lasting harm, and the link loss is the more easily overpowered.
FIRST_GAMMA, FIRST_LINK_GAMMA = 0.1, 0.002
GAMMA_RANGE = (1e-5, 100.0)
# Each check adds to log(gamma) these multiples of the slack above the floor, and of its change,
# both in budgets. Utility lags behind gamma, and without the second, gamma would overshoot.
SLACK_GAIN, CHANGE_GAIN = 0.4, 0.4
# Steering treats a smaller budget as this one, or noise would swing gamma fully at every check.
SMALLEST_SCALE = 0.005
# The learning rate peaks at this share of the size of vanilla's weights, within these bounds, and
# falls to a tenth of that. Small features make large weights, which a fixed rate would hardly move.
RELATIVE_RATE, RATE_RANGE = 0.05, (0.02, 0.05)
# It starts low, because a sudden push can switch ReLU units off for good.
RAMP_EPOCHS = 60
# Adam must forget quickly, or its steps would stall whenever gamma falls.
SECOND_MOMENT_DECAY = 0.95


class Effort(NamedTuple):
    vanilla_epochs: int = 500
    patience: int = 100  # epochs without a better validation utility
    fair_epochs: int = 300

    def when_warm(self) -> "Effort":
        """Half as much, in whole checks."""
        vanilla, patience, fair = (
            EPOCHS_PER_CHECK * math.ceil(epochs / 2 / EPOCHS_PER_CHECK) for epochs in self
        )
        return self._replace(vanilla_epochs=vanilla, patience=patience, fair_epochs=fair)


class Goal(NamedTuple):
    """What to optimise, and how to judge outputs on validation data."""

    term: Loss
    utility: Callable[[np.ndarray], Utility]
    fairness: Callable[[np.ndarray], float]  # higher is fairer
    budget: float  # the utility that may be lost, as a fraction
    tethered: np.ndarray | None = None  # nodes to hold to vanilla's class; see `TetheredLoss`
    fair_start: Any = None  # parameters for the fair epochs to start from, in place of vanilla's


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
    history: tuple[dict[str, Any], ...] = ()  # over time: the figures of each finished snapshot

    @property
    def error(self) -> float:
        """The standard error with which validation measures a change in utility."""
        errors = [check.error for check in self.checks]
        return errors[self.chosen] if self.chosen else float(np.median(errors))

    def is_vanilla_done(self, effort: Effort) -> bool:
        last = min(effort.vanilla_epochs, self.vanilla_epoch + effort.patience)
        return bool(self.checks) or int(self.state.epoch) >= last


def start(problem: Problem, seed: int) -> Search:
    state = init(problem, seed)
    gamma = FIRST_LINK_GAMMA if isinstance(problem.utility_loss, LinkLoss) else FIRST_GAMMA
    return Search(state, state.params, -1.0, 0, state.params, gamma=gamma)


def warm_start(problem: Problem, goal: Goal, fresh: Search, earlier: Search) -> tuple[Search, Goal]:
    """A search in which vanilla goes on from `earlier`'s vanilla, and the fair model from its."""
    vanilla, fairest = jax.device_put((earlier.vanilla, earlier.fairest))
    search = fresh._replace(
        state=fresh.state._replace(params=vanilla),
        vanilla=vanilla,
        vanilla_utility=goal.utility(_outputs(problem, vanilla)).value,
    )
    if not earlier.chosen:
        return search, goal
    gamma = earlier.checks[earlier.chosen].gamma
    return search._replace(gamma=gamma), goal._replace(fair_start=fairest)


def finish(
    problem: Problem,
    goal: Goal,
    search: Search,
    effort: Effort,
    progress: Progress | None = None,
    on_check: Callable[[Search], None] = lambda _: None,
) -> Search:
    """Carry `search` on to its end. `on_check` sees each stage, and may store it."""
    search = finish_vanilla(problem, goal, search, effort, progress, on_check)
    outputs = _outputs(problem, search.vanilla)
    reference = goal.utility(outputs)
    if not search.checks:
        first = Check(0, 0.0, reference.value, goal.fairness(outputs), 0.0)
        params = search.vanilla if goal.fair_start is None else goal.fair_start
        search = _restart(problem, search, params)._replace(fairest=search.vanilla, checks=(first,))
    fair = _for_fair_epochs(problem, goal, search.vanilla, outputs)
    while (done := search.checks[-1].epoch) < 2 * effort.fair_epochs:
        if done == effort.fair_epochs:
            if search.chosen or not isinstance(problem.utility_loss, LinkLoss):
                break
            search = _restart(problem, search, search.vanilla)._replace(gamma=FIRST_LINK_GAMMA)
        if done >= effort.fair_epochs:
            # Nothing fitted the budget. Where link utility peaks early, training loses it even
            # without a fairness term, so a second attempt holds on to vanilla's scores instead.
            assert isinstance(problem.utility_loss, LinkLoss)
            kept = KeptScoresLoss(jax.device_put(outputs), problem.utility_loss.present)
            fair = replace(fair, utility_loss=kept)
        search = _train_fair(fair, goal, search, effort, reference, progress)
        on_check(search)
    return search


def _restart(problem: Problem, search: Search, params: Any) -> Search:
    # Adam's record of the small gradients near convergence would make the next steps huge.
    fresh = init(problem, 0).optimiser
    return search._replace(state=search.state._replace(params=params, optimiser=fresh))


def finish_vanilla(
    problem: Problem,
    goal: Goal,
    search: Search,
    effort: Effort,
    progress: Progress | None = None,
    on_check: Callable[[Search], None] = lambda _: None,
) -> Search:
    """`finish`, but only to the end of the vanilla stage."""
    while not search.is_vanilla_done(effort):
        search = train_vanilla(problem, goal, search, progress)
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


def _for_fair_epochs(problem: Problem, goal: Goal, vanilla: Any, outputs: np.ndarray) -> Problem:
    weights = np.concatenate([np.ravel(leaf) for leaf in jax.device_get(jax.tree.leaves(vanilla))])
    rate = float(np.clip(RELATIVE_RATE * np.sqrt(np.mean(weights**2)), *RATE_RANGE))
    problem = replace(problem, learning_rate=rate, second_moment_decay=SECOND_MOMENT_DECAY)
    if goal.tethered is None:
        return problem
    # The tether takes over from weight decay, which would pull the classes away from vanilla's.
    tether = TetheredLoss.to(outputs, goal.tethered, problem.utility_loss)
    return replace(problem, utility_loss=tether, weight_decay=0.0)


def _train_fair(
    problem: Problem,
    goal: Goal,
    search: Search,
    effort: Effort,
    reference: Utility,
    progress: Progress | None,
) -> Search:
    done = search.checks[-1].epoch
    falling = 0.55 + 0.45 * math.cos(math.pi * (done % effort.fair_epochs) / effort.fair_epochs)
    rising = min(1, (done % effort.fair_epochs + EPOCHS_PER_CHECK) / RAMP_EPOCHS)
    paced = replace(problem, learning_rate=problem.learning_rate * rising * falling)
    state = advance(paced, search.state, EPOCHS_PER_CHECK, goal.term, search.gamma, progress)
    outputs = _outputs(problem, state.params)
    utility = goal.utility(outputs)
    check = Check(
        done + EPOCHS_PER_CHECK,
        search.gamma,
        utility.value,
        goal.fairness(outputs),
        utility.error_against(reference),
    )
    slack, earlier = (_slack(each, reference, goal) for each in (check, search.checks[-1]))
    if slack >= 0 and check.fairness > search.checks[search.chosen].fairness:
        search = search._replace(fairest=state.params, chosen=len(search.checks))
    slack, earlier = np.clip(np.array([slack, earlier]) / max(goal.budget, SMALLEST_SCALE), -4, 4)
    # Aiming a little above the floor leaves most checks eligible.
    push = SLACK_GAIN * np.clip(slack - 0.1, -1.5, 1.5) + CHANGE_GAIN * (slack - earlier)
    gamma = float(np.clip(search.gamma * math.exp(push), *GAMMA_RANGE))
    return search._replace(state=state, checks=(*search.checks, check), gamma=gamma)


def _slack(check: Check, reference: Utility, goal: Goal) -> float:
    """The budget that is left. Part is held back, since the best of many noisy checks flatters."""
    return check.utility - reference.value + goal.budget - min(check.error, goal.budget / 2)


def _outputs(problem: Problem, params: Any) -> np.ndarray:
    return np.asarray(predict(problem, params))


def explain(search: Search, budget: float) -> str:
    """What the search chose, in words."""
    vanilla, chosen = search.checks[0], search.checks[search.chosen]
    points = f"{100 * budget:g}-point budget"
    if not search.chosen:
        return (
            f"Nothing fairer than the vanilla model fits the {points}, so that model is kept. "
            "A larger --max-utility-drop may find one."
        )
    return (
        f"Chose fair epoch {chosen.epoch}, at strength {chosen.gamma:.3g}: validation utility "
        f"{100 * chosen.utility:.2f} against vanilla's {100 * vanilla.utility:.2f} "
        f"(early-stopped at epoch {search.vanilla_epoch}), within the {points}."
    )


def resolution_warnings(error: float, budget: float) -> list[str]:
    text = (
        f"The validation set is too small to resolve a {100 * budget:g}-point budget. It "
        f"measures a change in utility with a standard error of {100 * error:.1f} points."
    )
    return [text] if error > budget else []
