"""The methods that a study compares."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from redress_jax.core.gains import METRICS, PAPER_ERR
from redress_jax.learning import budget
from redress_jax.learning.baselines import InformTerm, peer_graph, pfr_features
from redress_jax.learning.node_task import NodeTask
from redress_jax.learning.plus import PlusTerm, judge
from redress_jax.learning.terms import ANCHORS, RedressTerm, anchors_for
from redress_jax.learning.train import Loss
from redress_jax.study.evaluation import fairness
from redress_jax.study.settings import Settings
from redress_jax.study.trainer import Trained, Trainer

INFORM_WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
PFR_WEIGHTS = (0.1, 0.5, 0.9)


def vanilla(trainer: Trainer, settings: Settings) -> Trained:
    """Utility alone, for as many epochs as REDRESS gets."""
    _, warmup, fair = settings.schedule
    return trainer.finish(trainer.vanilla, warmup + fair)


def redress(trainer: Trainer, settings: Settings) -> Trained:
    alpha, warmup, fair = settings.schedule
    started = time.perf_counter()
    scope = trainer.trial.scope(settings.cell.oracle, "train", settings.k)
    preparing = time.perf_counter() - started
    is_papers_err = settings.is_papers and settings.metric == "err"
    metric = PAPER_ERR if is_papers_err else METRICS[settings.metric]
    term = RedressTerm(scope, alpha, metric, settings.is_papers, anchors_for(scope.size))
    trained = trainer.finish(trainer.after_warmup(warmup, term, settings.gamma), fair)
    return trained._replace(seconds=trained.seconds + preparing)


def plus(trainer: Trainer, settings: Settings) -> Trained:
    """The fairest model within the utility budget."""
    trial, problem, effort = trainer.trial, trainer.vanilla.problem, budget.Effort()
    started = time.perf_counter()
    scope = trial.scope(settings.cell.oracle, settings.fair_nodes, settings.k)
    metric = METRICS[settings.metric]
    term: Loss = PlusTerm(scope, metric)
    if not settings.recall:
        term = RedressTerm(scope, metric=metric, anchors=ANCHORS)
    validating = trial.task.parts["validation"] if isinstance(trial.task, NodeTask) else None
    judged = (
        scope if settings.fair_nodes != "train" else trial.scope(settings.cell.oracle, "validation")
    )
    tethered = scope.members() if validating is not None else None
    if validating is not None and settings.fair_nodes == "not-test":
        # Validation accuracy stands for the test nodes' only if both are treated alike.
        tethered = np.setdiff1d(scope.members(), validating)
    goal = budget.Goal(
        term,
        lambda outputs: trial.task.utility(outputs, "validation"),
        judge(judged, validating, two_classes=False, metric=metric),
        settings.max_utility_drop / 100,
        tethered=tethered,
    )
    preparing = time.perf_counter() - started

    if "early-stopped" not in trainer.shared:
        started, search = time.perf_counter(), budget.start(problem, trial.seed)
        search = budget.finish_vanilla(problem, goal, search, effort, trainer.progress)
        trainer.shared["early-stopped"] = search, time.perf_counter() - started
    search, vanilla_seconds = trainer.shared["early-stopped"]
    started = time.perf_counter()
    search = budget.finish(problem, goal, search, effort, trainer.progress)
    seconds = preparing + vanilla_seconds + time.perf_counter() - started
    chosen = search.checks[search.chosen]
    return trainer.outcome(problem, search.fairest, seconds)._replace(
        chosen={
            "vanilla_epochs": search.vanilla_epoch,
            "fair_epochs": chosen.epoch,
            "gamma": chosen.gamma,
        },
        reference=trainer.outcome(problem, search.vanilla, vanilla_seconds),
        search=search,
        notes=(
            budget.explain(search, goal.budget),
            *(f"Warning: {text}" for text in budget.resolution_warnings(search.error, goal.budget)),
        ),
    )


def inform(trainer: Trainer, settings: Settings) -> Trained:
    """InFoRM's term in place of REDRESS's, after the same warm-up."""
    _, warmup, fair = settings.schedule
    trial, oracle = trainer.trial, settings.cell.oracle
    term = InformTerm.from_scope(trial.scope(oracle, "train", settings.k), trial.source.size)

    def train(weight: float) -> Trained:
        key = ("inform", oracle, settings.k, warmup, weight)
        if key not in trainer.shared:
            trainer.shared[key] = trainer.after_warmup(warmup, term, weight)
        return trainer.finish(trainer.shared[key], fair)

    return _choose_weight(trainer, settings, INFORM_WEIGHTS, train, stop_past_budget=True)


def pfr(trainer: Trainer, settings: Settings) -> Trained:
    """The vanilla model on PFR's features."""
    _, warmup, fair = settings.schedule
    trial, oracle = trainer.trial, settings.cell.oracle
    similarity = peer_graph(trial.scope(oracle, "train", settings.k), trial.source.size)

    def train(weight: float) -> Trained:
        key = ("pfr", oracle, settings.k, weight)
        if key not in trainer.shared:
            features = pfr_features(trial.source.components, trial.adjacency, similarity, weight)
            trainer.shared[key] = trainer.from_scratch(features)
        return trainer.finish(trainer.shared[key], warmup + fair)

    return _choose_weight(trainer, settings, PFR_WEIGHTS, train, stop_past_budget=False)


class _Candidate(NamedTuple):
    weight: float
    utility: float
    fairness: float


def _choose_weight(
    trainer: Trainer,
    settings: Settings,
    weights: tuple[float, ...],
    train: Callable[[float], Trained],
    *,
    stop_past_budget: bool,
) -> Trained:
    """The fairest weight within the utility budget on validation data, or else the most useful."""
    task, scope = trainer.trial.task, trainer.trial.scope(settings.cell.oracle, "validation")
    floor = task.utility(vanilla(trainer, settings).outputs, "validation").value
    floor -= settings.max_utility_drop / 100
    models: dict[_Candidate, Trained] = {}
    for weight in weights:
        model = train(weight)
        utility = task.utility(model.outputs, "validation").value
        fair = fairness(model.outputs, scope)[f"paper_{settings.metric}"]
        models[_Candidate(weight, utility, fair)] = model
        # Twice the budget, so that noise does not end the search.
        if stop_past_budget and utility < floor - settings.max_utility_drop / 100:
            break
    best = max(
        models, key=lambda c: (c.utility >= floor, c.fairness if c.utility >= floor else c.utility)
    )
    return models[best]._replace(
        seconds=sum(model.seconds for model in models.values()),
        chosen={"weight": best.weight, "tried": [list(candidate) for candidate in models]},
    )


METHODS: dict[str, Callable[[Trainer, Settings], Trained]] = {
    "vanilla": vanilla,
    "inform": inform,
    "pfr": pfr,
    "redress": redress,
    "plus": plus,
}
