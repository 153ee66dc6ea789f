"""The baselines whose weight is chosen on validation data: InFoRM and PFR."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.training.baselines import InformTerm, peer_graph, pfr_features
from redress_jax.training.methods import Goal, on_schedule, vanilla
from redress_jax.training.scope import fairness_figures

INFORM_WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
PFR_WEIGHTS = (0.1, 0.5, 0.9)


def inform(trainer: Trainer, goal: Goal, options: RunOptions) -> Trained:
    """InFoRM's term in place of REDRESS's, after the same warm-up."""
    term, schedule = InformTerm.from_scope(goal.scope, trainer.trial.data.size), options.schedule

    def train(weight: float) -> Trained:
        weighted = replace(goal, schedule=schedule._replace(gamma=weight))
        return trainer.train(on_schedule(weighted, term))

    return _choose_weight(trainer, goal, options, INFORM_WEIGHTS, train, stop_past_budget=True)


def pfr(trainer: Trainer, goal: Goal, options: RunOptions) -> Trained:
    """The vanilla model on PFR's features."""
    trial = trainer.trial
    similarity = peer_graph(goal.scope, trial.data.size)

    def train(weight: float) -> Trained:
        features = pfr_features(trial.data.components, trial.adjacency, similarity, weight)
        return trainer.train(vanilla(goal), trainer.problem_on(features))

    return _choose_weight(trainer, goal, options, PFR_WEIGHTS, train, stop_past_budget=False)


class _Candidate(NamedTuple):
    weight: float
    utility: float
    fairness: float


def _choose_weight(
    trainer: Trainer,
    goal: Goal,
    options: RunOptions,
    weights: tuple[float, ...],
    train: Callable[[float], Trained],
    *,
    stop_past_budget: bool,
) -> Trained:
    """The fairest weight within the utility budget on validation data, or else the most useful."""
    task, scope = trainer.task, trainer.trial.scope(options.cell.oracle, "validation")
    budget = options.max_utility_drop / 100
    floor = task.utility(trainer.train(vanilla(goal)).outputs, "validation").value - budget
    models: dict[_Candidate, Trained] = {}
    for weight in weights:
        model = train(weight)
        utility = task.utility(model.outputs, "validation").value
        fair = fairness_figures(model.outputs, scope)[f"paper_{options.metric}"]
        models[_Candidate(weight, utility, fair)] = model
        # Twice the budget, so that noise does not end the search.
        if stop_past_budget and utility < floor - budget:
            break
    best = max(
        models, key=lambda c: (c.utility >= floor, c.fairness if c.utility >= floor else c.utility)
    )
    return models[best]._replace(
        seconds=sum(model.seconds for model in models.values()),
        tuning={"weight": best.weight, "tried": [list(candidate) for candidate in models]},
    )
