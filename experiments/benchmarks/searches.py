"""The measurement that keeps each search on a CPU: its time beside the next plainer one's."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np

import redress_jax as rj
from benchmarks.cases import K, Record
from benchmarks.timing import seconds, side_by_side
from benchmarks.trained import trained_outputs
from redress_jax.benchmark import datasets
from redress_jax.benchmark.generated import generate
from redress_jax.core import oracles
from redress_jax.core.search import choice
from redress_jax.core.search.lists import Eligibility
from redress_jax.core.similarity import output_space
from redress_jax.peers import index

STEPS = 100  # A search of outputs is compiled once, and runs in about so many steps of training.
NEVER = 2**31  # as the size from which a search is chosen
EXACT_SAMPLE = 2048


def all_searches(repeats: int) -> Record:
    repeats = min(repeats, 3)
    found = {}
    for nodes in (916, 2048, 4039, 18_333):
        outputs = np.random.default_rng(0).standard_normal((nodes, 16), np.float32)
        found[f"grouped, {nodes}"] = _in_training(outputs, "GROUPED_FROM_NODES", repeats)
    if datasets.is_local("phy"):
        outputs = trained_outputs("phy", "vanilla")
        found["pruned, phy"] = _in_training(outputs, "PRUNED_FROM", repeats)
    return found | {"tree": _tree(), "index": _index()}


def _in_training(outputs: np.ndarray, threshold: str, repeats: int) -> Record:
    """With the search that this `threshold` of `choice` switches on, and without it."""
    points = jax.device_put(outputs)

    def searching_from(size: int) -> Callable[[], Any]:
        @jax.jit
        def search(points: jax.Array) -> Any:
            with patch.object(choice, threshold, size):
                space = output_space(points, "cosine")
                rows = jnp.arange(len(points))
                return choice.search_outputs(space, rows, K, Eligibility(), is_repeated=True)

        return partial(search, points)

    times = side_by_side({"with": searching_from(0), "without": searching_from(NEVER)}, repeats)
    totals = {
        name: each["first_seconds"] + (STEPS - 1) * each["seconds"] for name, each in times.items()
    }
    return {**_compared(totals["with"], totals["without"]), "calls": times}


def _tree(nodes: int = 120_000) -> Record:
    """Everybody's peers, once, by the cosine of 6 generated features in 50 clusters."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((50, 6))[rng.integers(0, 50, nodes)]
    oracle = rj.cosine_oracle(np.float32(centres + 0.3 * rng.standard_normal((nodes, 6))))
    with_tree = seconds(oracle.prepare)
    with patch.object(oracles, "tree_beats_scan", lambda *_: False):
        return _compared(with_tree, seconds(oracle.prepare))


def _index(nodes: int = 250_000) -> Record:
    """The same on 64 features. The exact search is timed on a sample of rows, and scaled up."""
    oracle = rj.cosine_oracle(generate(nodes, nodes, 64, hard=True).features)
    with_index = seconds(lambda: index.prepare_everybody(oracle, K))
    rows = jnp.arange(EXACT_SAMPLE)
    sample = side_by_side({"exact": lambda: oracles.top_peers(oracle, rows, K, Eligibility())}, 2)
    return _compared(with_index, sample["exact"]["seconds"] * nodes / EXACT_SAMPLE)


def _compared(with_it: float, without: float) -> Record:
    return {"seconds": with_it, "seconds_without": without, "ratio": with_it / without}
