"""From a user's people to a task that `training` can fit, with its split."""

import numpy as np

from redress_jax.common import limits, notices
from redress_jax.common.checks import check_choice
from redress_jax.files.edges.graphs import given_graph
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.splits import split_people
from redress_jax.metrics.predictions import DecisionRule
from redress_jax.training.task import Task
from redress_jax.training.tasks import TASKS
from redress_jax.training.tasks.classification import Classification, check_classes, class_measure
from redress_jax.training.tasks.links import LinkPrediction, split_links
from redress_jax.training.tasks.regression import Regression


def make_task(
    name: str, people: Dataset, seed: int, measure: str | None, rule: DecisionRule
) -> Task:
    """`name` is a key of `TASKS`, and `measure` the user's choice of utility, if any."""
    task_class = TASKS[name]
    rng = np.random.default_rng(seed)
    if task_class is LinkPrediction:
        return _links(people, rng, measure)

    labels = people.labels
    assert labels is not None
    if issubclass(task_class, Regression):
        check_choice("utility", measure or "r2", ["r2"])
        parts = split_people(labels, people.split, rng, people.originals)
        return task_class.standardised(labels, parts)

    assert issubclass(task_class, Classification)
    check_classes(labels)
    limits.check_shape("The table of predictions", len(labels.codes), len(labels.names))
    measure = class_measure(measure, labels.names)
    parts = split_people(labels, people.split, rng, people.originals)
    return task_class(labels.codes, labels.codes, parts, measure, labels.names, rule=rule)


def _links(people: Dataset, rng: np.random.Generator, measure: str | None) -> LinkPrediction:
    assert people.edges is not None
    task = split_links(given_graph(people.edges), rng, measure)
    held_out = " and ".join(f"{len(pairs):,} {part}" for part, pairs in task.edges.items())
    notices.note(f"With no `label`, the task is links. Held out {held_out} edges.")
    return task
