"""Whether this device computes the right values, by the tests' float64 reference."""

import runpy
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

import redress_jax as rj
from redress_jax.benchmark.generated import generate
from redress_jax.training.networks.network import choose_network
from redress_jax.training.step import Problem

REFERENCE = Path(__file__).parents[2] / "tests" / "reference.py"
K = 10
# Relative to the largest value. Products in TF32 or bfloat16 are off by several times as much.
TOLERANCE = 5e-5
Comparisons = Iterator[tuple[str, Any, Any]]  # a name, what the device gives, and the truth


def against_reference(repeats: int) -> dict[str, Any]:
    """The error of each value, and which are too large."""
    reference = SimpleNamespace(**runpy.run_path(str(REFERENCE)))
    errors = {
        name: float(np.abs(np.float64(found) - truth).max() / np.abs(truth).max())
        for name, found, truth in (*_losses(reference), *_peers(reference), *_model(), *_nan())
    }
    return {**errors, "wrong": [name for name, error in errors.items() if not error <= TOLERANCE]}


def _losses(reference: Any) -> Comparisons:
    rng, size = np.random.default_rng(0), 120
    data, outputs = generate(size, 8 * size), rng.standard_normal((size, 6), np.float32)
    words = sp.random_array((size, 400), density=0.04, rng=rng)
    edges = np.transpose(data.adjacency.nonzero())
    predicted = reference.cosine(outputs)
    for name, oracle, truth in (
        ("cosine", rj.cosine_oracle(data.features), reference.cosine(data.features)),
        ("sparse cosine", rj.cosine_oracle(words), reference.cosine(words.toarray())),
        ("jaccard", rj.jaccard_oracle(data.adjacency), reference.jaccard(edges, size)),
        ("matrix", rj.matrix_oracle(words.tocsr()[:, :size]), words.toarray()[:, :size]),
    ):
        yield f"ndcg, {name}", rj.ndcg(outputs, oracle), reference.evaluate(predicted, truth, K)[0]

    oracle, truth = rj.cosine_oracle(data.features).prepare(K), reference.cosine(data.features)
    for metric in ("ndcg", "err"):
        found = rj.fairness_loss(outputs, oracle, metric=metric, reduction="none")
        yield f"loss, {metric}", found, reference.evaluate(predicted, truth, K, metric)[1]
    # Longer lists use more of the discounts, which a TPU's own logarithm would blur.
    yield (
        "ndcg at 50",
        rj.ndcg(outputs, rj.matrix_oracle(truth), k=50),
        reference.evaluate(predicted, truth, 50)[0],
    )
    gradient = np.float64(jax.grad(rj.fairness_loss)(outputs, oracle))
    ahead, behind = (
        reference.evaluate(reference.cosine(outputs + step * gradient), truth, K)[1].mean()
        for step in (1e-7, -1e-7)
    )
    yield "slope along the gradient", np.square(gradient).sum(), (ahead - behind) / 2e-7


def _peers(reference: Any) -> Comparisons:
    """Among enough nodes for the search to take the shapes that it has on real graphs."""
    rng, size = np.random.default_rng(1), 6000
    features = rng.standard_normal((size, 16), np.float32)
    truth = reference.cosine(features) - np.eye(size)
    yield "peers' similarities", rj.cosine_oracle(features).peers(K)[1], -np.sort(-truth)[:, :K]
    tied = rng.integers(1, 1024, (size, size)).astype(np.float32) / 1024
    np.fill_diagonal(tied, 0)
    first = reference.ranked(tied[:500])[:, :K]
    yield "order of tied peers", rj.matrix_oracle(tied).peers(K)[0][:500], first


def _model() -> Comparisons:
    data, network = generate(2000, 10_000, features=256), choose_network("sgc", "probabilities", 6)
    problem = Problem(network, network.graph(data.features, data.adjacency))
    params = jax.device_get(network.init(jax.random.key(0), problem.inputs))
    hop = data.adjacency.toarray() + np.eye(2000)
    hop /= hop.sum(axis=1, keepdims=True)
    truth = hop @ (hop @ data.features @ params["weights"]) + params["bias"]
    yield "a model's outputs", problem.outputs(params), truth


def _nan() -> Comparisons:
    """Under a trace, one NaN feature must reach every list, wherever `top_k` puts a NaN."""
    features = np.random.default_rng(2).standard_normal((3000, 8), np.float32)
    features[1234, 5] = np.nan
    similarities = jax.jit(lambda given: rj.cosine_oracle(given).peers(K)[1])(features)
    yield "finding a NaN", np.isnan(similarities).any(axis=1), np.ones(len(features))
