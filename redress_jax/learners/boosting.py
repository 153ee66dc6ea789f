"""Learning from a table alone: boosted trees, and a fair layer on them."""

from dataclasses import replace
from typing import Any

import numpy as np

from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.learners.layer import add_layer
from redress_jax.learners.plan import Learned, Plan
from redress_jax.metrics.predictions import Predictions, interpret
from redress_jax.models.boosting import (
    BOOSTING,
    MAX_WORK,
    Examples,
    fit_boosting,
    suits_table_models,
)
from redress_jax.models.inputs import Preprocessing
from redress_jax.models.model import Model, to_predictions
from redress_jax.report.training import describe_boosting
from redress_jax.scorecard.layer import read_directions
from redress_jax.training.task import Task

TASKS_SERVED = ("classification", "regression")  # The trees bring their own loss.


def is_named(backbone: Any) -> bool:
    return isinstance(backbone, str) and backbone.lower() == BOOSTING


def is_chosen(people: Dataset, plan: Plan) -> bool:
    """Boosting is the default wherever it can serve."""
    options = plan.options
    can_serve = (
        people.edges is None
        and plan.task in TASKS_SERVED
        and options.method_name in ("plus", "vanilla")
        and suits_table_models(people.features, _classes(people), MAX_WORK)
    )
    if is_named(options.backbone) and not can_serve:
        raise InputError(
            f"`backbone='boosting'` takes the method plus or vanilla, and up to {MAX_WORK:,} dense "
            "features, divided by any number of classes above two."
        )
    is_used = can_serve and (options.backbone is None or is_named(options.backbone))
    if options.monotone is not None and not is_used:
        raise InputError("`monotone` needs the backbone boosting, which takes no `edges`.")
    return is_used


def learn(people: Dataset, plan: Plan) -> Learned:
    task, labels, features = plan.make_task(people), people.labels, people.features
    assert labels is not None
    plan.announce(BOOSTING)
    sources = np.array(people.encoder.sources if people.encoder else people.feature_names)
    targets = labels.targets if labels.is_continuous else labels.codes
    examples = Examples(
        features, targets, _classes(people), task.parts["train"], task.parts["validation"]
    )
    trees = fit_boosting(examples, plan.options.seed, _constraints(people, plan, task, sources))

    def probe(rows: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        changed = np.where(sources == name, features[donors], features[rows])
        return to_predictions(task.kind, trees.sums(changed))

    values = to_predictions(task.kind, trees.sums(features))
    before = Predictions(values, task.kind, task.classes or None)
    decided = interpret(before, None, plan.rule, labels).after
    layered = add_layer(
        people, plan.oracle.suiting(people), decided, task.parts, plan.options, probe
    )
    layer, rounds = layered.fitted, len(trees.value)
    plain = Model(
        plan.task, task.kind, task.classes, Preprocessing.of(people, layer.similarity), trees
    )
    decision = layered.decision if plan.rule.moves_cut else None
    return Learned(
        replace(plain, layer=layer.scorecard, decision=decision),
        layered.values,
        BOOSTING,
        task.measure,
        plain.params,
        rounds,
        layer.trace,
        people,
        layer.similarity,
        task.parts["test"],
        replace(before, values=layered.values),
        before,
        describe_boosting(layered.description, rounds if plan.is_vanilla else None),
    )


def _classes(people: Dataset) -> int:
    assert people.labels is not None
    return 0 if people.labels.is_continuous else len(people.labels.names)


def _constraints(people: Dataset, plan: Plan, task: Task, sources: np.ndarray) -> list[int] | None:
    """The directions of `monotone`, for each feature. Trees of more classes cannot have any."""
    directions, classes = read_directions(plan.options.monotone, people), task.classes
    if len(classes) > 2:
        return None
    # The trees rise and fall with the second class, and the score may be for the first.
    sign = -1 if classes and plan.rule.positive_among(classes) == classes[0] else 1
    return [sign * directions.get(name, 0) for name in sources]
