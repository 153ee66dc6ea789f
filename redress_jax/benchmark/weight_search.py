"""The baselines whose weight is searched on validation data: InFoRM and PFR."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from redress_jax.benchmark.methods import total_seconds, vanilla
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.training.baselines import InformTerm, peer_graph, pfr_features
from redress_jax.training.fairness.parts import Reference
from redress_jax.training.fairness.plus import choose_selection
from redress_jax.training.settings import Setup
from redress_jax.training.tuning import at_row_length

INFORM_WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)  # from no effect to a useless model
PFR_WEIGHTS = (0.1, 0.5, 0.9)  # the oracle's share of the graph
# Utility can collapse between two of those weights. So many halvings narrow a tenfold step to 15%.
BISECTIONS = 4


class Candidate(NamedTuple):
    weight: float
    utility: float
    fairness: float


def inform(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """InFoRM's term in place of REDRESS's, after the same beginning."""
    term = InformTerm.from_scope(setup.scope, trainer.trial.data.size)

    def train(weight: float) -> Trained:
        if options.is_tuned:
            return trainer.at_weight(setup, term, weight)
        return trainer.on_schedule(setup, options.schedule._replace(gamma=weight), term)

    if options.gamma is not None:
        return train(options.gamma)
    return _search(setup, vanilla(trainer, setup, options), train, INFORM_WEIGHTS, stops_early=True)


def pfr(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """The vanilla model on PFR's features."""
    trial = trainer.trial
    similarity = peer_graph(setup.scope, trial.data.size)

    def train(weight: float) -> Trained:
        features = pfr_features(trial.data.components, trial.adjacency, similarity, weight)
        if options.is_tuned:
            features = at_row_length(features)
        return vanilla(trainer, replace(setup, problem=trainer.problem_on(features)), options)

    return _search(setup, vanilla(trainer, setup, options), train, PFR_WEIGHTS, stops_early=False)


def _search(
    setup: Setup,
    reference: Trained,
    train: Callable[[float], Trained],
    weights: Sequence[float],
    *,
    stops_early: bool,
) -> Trained:
    """The fairest weight within the budget of the `reference`, or else the most useful one."""
    judge = choose_selection(setup, Reference(reference.params, reference.outputs, True)).judge
    budget = setup.max_utility_drop / 100
    floor = setup.validate(reference.outputs).value - budget
    models: dict[Candidate, Trained] = {}

    def utility_at(weight: float) -> float:
        model = train(weight)
        candidate = Candidate(weight, setup.validate(model.outputs).value, judge(model.outputs))
        models[candidate] = model
        return candidate.utility

    for weight in weights:
        is_far_over = utility_at(weight) < floor - budget  # Noise must not end the search.
        if is_far_over and stops_early:
            break

    fitting = [each.weight for each in models if each.utility >= floor]
    if fitting:
        too_strong = [each.weight for each in models if each.weight > max(fitting)]
        if too_strong:
            _bisect(lambda weight: utility_at(weight) >= floor, max(fitting), min(too_strong))
        best = max((each for each in models if each.utility >= floor), key=lambda c: c.fairness)
    else:
        best = max(models, key=lambda each: each.utility)
    chosen = {"weight": best.weight, "tried": [list(each) for each in sorted(models)]}
    seconds = total_seconds(list(models.values()))
    return models[best]._replace(seconds=seconds, chosen=models[best].chosen | chosen)


def _bisect(fits_budget: Callable[[float], bool], low: float, high: float) -> None:
    """Close in on the largest weight that fits, on a logarithmic scale."""
    for _ in range(BISECTIONS):
        middle = math.sqrt(low * high)
        if fits_budget(middle):
            low = middle
        else:
            high = middle
