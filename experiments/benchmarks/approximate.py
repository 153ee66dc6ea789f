"""What the approximate search costs in accuracy. Off a TPU, its binning is emulated."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import redress_jax as rj
from benchmarks.cases import K, Record
from benchmarks.trained import CELLS, METHODS, trained_outputs, trainer_of
from redress_jax.benchmark import datasets
from redress_jax.benchmark.figures import model_figures
from redress_jax.benchmark.options import RunOptions
from redress_jax.core.search.approximate import approximate_search
from redress_jax.core.search.choice import search_outputs
from redress_jax.core.search.lists import Eligibility
from redress_jax.core.similarity import output_space
from redress_jax.training.terms import ANCHORS, OwnTerm


@contextmanager
def as_on_a_tpu() -> Iterator[None]:
    """A TPU keeps the best score in each of some bins, and ranks those. Others search exactly."""
    real = jax.lax.approx_max_k

    def binned(scores: jax.Array, k: int, axis: int, recall: float) -> tuple[Any, Any]:
        unranked = partial(real, k=k, recall_target=recall, aggregate_to_topk=False)
        bins = jax.eval_shape(unranked, scores)[0].shape[1]
        padded = jnp.pad(scores, ((0, 0), (0, -scores.shape[1] % bins)), constant_values=-jnp.inf)
        stacked = padded.reshape(len(scores), -1, bins)
        best, chosen = jax.lax.top_k(stacked.max(axis=1), k)
        members = jnp.take_along_axis(stacked, chosen[:, None, :], axis=2)
        return best, members.argmax(axis=1) * bins + chosen

    with mock.patch("jax.lax.approx_max_k", real if jax.default_backend() == "tpu" else binned):
        yield


def recall(outputs: np.ndarray) -> float:
    """The share of the exact lists' members that the approximate lists have."""

    def lists(search: Any, outputs: jax.Array) -> jax.Array:
        return search(
            output_space(outputs, "cosine"), jnp.arange(len(outputs)), K, Eligibility()
        ).indices

    with as_on_a_tpu():
        exact, found = (
            jax.jit(partial(lists, each))(outputs) for each in (search_outputs, approximate_search)
        )
    return float((exact[:, :, None] == found[:, None, :]).any(axis=2).mean())


def recall_and_training(repeats: int) -> Record:
    """On CS with SGC. Training has the paper's schedule, with random anchors among all nodes."""
    if not datasets.is_local("cs"):
        return {"skipped": "the cs dataset is not in REDRESS_DATA or the cache"}
    found: Record = {f"recall, {name}": recall(trained_outputs("cs", name)) for name in METHODS}
    trainer = trainer_of(CELLS["cs"])
    run = RunOptions(CELLS["cs"])
    setup = trainer.setup(run, "all")
    schedule = run.schedule

    def loss(approximate: bool, outputs: jax.Array, oracle: rj.Oracle, key: jax.Array) -> Any:
        anchors = jax.random.randint(key, (ANCHORS,), 0, len(outputs))
        options: Record = {"alpha": schedule.alpha, "anchors": anchors, "approximate": approximate}
        return trainer.trial.count("train") * rj.fairness_loss(outputs, oracle, **options)

    for name in ("none", "exact", "approximate"):
        term = OwnTerm(setup.scope, partial(loss, name == "approximate"))
        with as_on_a_tpu():
            model = trainer.on_schedule(setup, schedule, None if name == "none" else term)
        result = model_figures(trainer, model)
        found[f"training, {name}"] = {key: result[key] for key in ("ndcg", "utility")}
    return found | {"is_emulated": jax.default_backend() != "tpu"}
