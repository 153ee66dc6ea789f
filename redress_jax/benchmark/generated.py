"""Seeded graphs for trying things out and for benchmarks. They describe nobody."""

import numpy as np

from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.core.graphs import undirected


def generate(
    nodes: int = 1200,
    edges: int = 6000,
    features: int = 32,
    classes: int = 6,
    seed: int = 0,
    *,
    hard: bool = False,
) -> BenchmarkGraph:
    """A graph with exactly that many undirected edges, whose nodes lie on a ring.

    A node's place on the ring gives its class, and most edges are short. Its features mix its
    class, a few traits of its own and noise. In a `hard` graph, fewer edges are short, the class
    is faint, and two traits hint at the place. A model then needs both the features and the
    edges, and still errs.
    """
    class_weight, short_share = (0.04, 0.4) if hard else (0.35, 0.8)
    rng = np.random.default_rng(seed)
    place = rng.permutation(nodes)
    labels = place * classes // nodes
    traits = rng.standard_normal((nodes, 4), np.float32)
    if hard:
        angle = 2 * np.pi * place / nodes
        traits[:, :2] += 2 * np.column_stack([np.cos(angle), np.sin(angle)])
    values = 0.6 * traits @ rng.standard_normal((4, features), np.float32)
    values += class_weight * rng.standard_normal((classes, features), np.float32)[labels]
    values += 0.5 * rng.standard_normal((nodes, features), np.float32)

    drawn = 2 * edges + 100  # Enough that `edges` remain once repeats are merged.
    is_short = rng.random(drawn) < short_share
    reach = max(2, min(4 * edges // nodes, nodes // 2))
    starts = rng.integers(0, nodes, drawn)
    ends = (starts + rng.integers(1, np.where(is_short, reach, nodes))) % nodes
    keys = np.minimum(starts, ends) * nodes + np.maximum(starts, ends)
    first = np.sort(np.unique(keys, return_index=True)[1])[:edges]
    pairs = np.argsort(place)[np.column_stack([starts[first], ends[first]])]
    return BenchmarkGraph(values, undirected(pairs, nodes), labels)
