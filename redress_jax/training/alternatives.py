"""A model beside the simplest things that a user could do instead.

Link scores that need no training are written as embeddings whose inner products give them.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.training.networks.peer import MAX_ORACLE_COLUMNS, RANK, Coordinates, OracleFeatures
from redress_jax.training.scope import (
    Scope,
    is_rankable,
    make_disagreement,
    make_judge,
)
from redress_jax.training.smoothing import smoothed, smoothed_within_budget, strongest
from redress_jax.training.task import Task
from redress_jax.training.tasks.classification import Classification
from redress_jax.training.tasks.links import LinkPrediction, sampled_peers

NODE_ALTERNATIVES = ("smooth",)
LINK_ALTERNATIVES = ("degrees", "allocation", "smooth", "untrained")
# The grid of the untrained embedding.
POWERS = (0.05, 0.25, 0.5)
COMMON_PARTS = (0.0, 0.7, 2.0)
# Beside features: how many of the graph's coordinates are used, and their lengths, longest first.
GRAPH_RANK = 32
GRAPH_LENGTHS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4)


def alternatives(
    task: Task, vanilla: Any, scope: Scope, seen: OracleFeatures, max_utility_drop: float
) -> dict[str, Any]:
    """Their outputs, by name. Those for links do not read `vanilla`."""

    def utility(outputs: np.ndarray) -> float:
        return task.utility(outputs, "validation").value

    if not isinstance(task, LinkPrediction):
        return {"smooth": smoothed_within_budget(vanilla, scope, utility, max_utility_drop)}
    found = {"degrees": degree_product(task.adjacency), "allocation": allocation(task.adjacency)}
    found["smooth"] = smoothed_allocation(task, scope, max_utility_drop)
    if seen.features is None or seen.features.shape[1] <= MAX_ORACLE_COLUMNS:
        found["untrained"] = untrained(seen.coordinates, utility, max_utility_drop)
    return found


def treatment_figures(task: Task, outputs: Any, scope: Scope) -> dict[str, float]:
    """What the test people really get: decisions, scores or recommendations."""
    if isinstance(task, LinkPrediction):
        offers = task.offers(outputs, "test", sampled_peers(scope))
        return {
            "hits": offers.hits.value,
            "overlap_gain": offers.overlap_gain,
            "partner_overlap": offers.peer_overlap,
            "random_partner_overlap": offers.random_overlap,
            "reach": offers.breadth.reach,
            "effective_reach": offers.breadth.effective_reach,
        }
    test = task.parts["test"]
    if not isinstance(task, Classification):
        if task.kind != "score":
            return {}
        return {
            "peer_gap_ratio": -make_judge(scope, test, is_score=True)(outputs.astype(np.float32))
        }
    disagreement = make_disagreement(scope, test, len(test))(task.decisions(outputs))
    figures = {
        "disagreement": disagreement.peers,
        "peer_agreement": 1 - disagreement.peers,
        "disagreement_ratio": disagreement.ratio,
    }
    if (task.labels[test] >= 0).any():
        figures["log_loss"] = -replace(task, measure="log-loss").utility(outputs, "test").value
        balanced = replace(task, measure="balanced-accuracy").utility(outputs, "test")
        figures["balanced_accuracy"] = balanced.value
    return figures


def compare_outputs(
    task: Task, scope: Scope, outputs: dict[str, Any]
) -> dict[str, dict[str, float]]:
    """The test figures of each. `standard_error` is that of its utility less the first one's."""
    first = task.utility(next(iter(outputs.values())), "test")
    judge = None if task.parts else make_judge(scope, None)

    def figures(outputs: Any) -> dict[str, float]:
        utility = task.utility(outputs, "test")
        found = {"utility": utility.value, "standard_error": utility.error_against(first)}
        if judge and is_rankable(outputs):
            found["ndcg"] = judge(outputs)
        return found | treatment_figures(task, outputs, scope)

    return {name: figures(each) for name, each in outputs.items()}


def degree_product(adjacency: sp.csr_array) -> np.ndarray:
    return np.diff(adjacency.indptr).astype(np.float64)[:, None]


def allocation(adjacency: sp.csr_array) -> sp.csr_array:
    """Resource allocation: each shared neighbour counts 1 over its degree."""
    weights = np.maximum(np.diff(adjacency.indptr), 1) ** -0.5
    return sp.csr_array((adjacency != 0) @ sp.diags_array(weights))


def low_rank_allocation(adjacency: sp.csr_array) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    rows = allocation(adjacency).astype(np.float32)
    rank = min(RANK, adjacency.shape[0])
    left, values, _ = randomized_svd(rows, rank, n_iter=4, random_state=0)
    return left * values * (np.diff(adjacency.indptr) > 0)[:, None]


def smoothed_directions(rows: np.ndarray, scope: Scope, strength: float) -> np.ndarray:
    """Each row keeps its length."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    mixed = smoothed(rows / np.maximum(lengths, 1e-30), scope, strength, rounds=3)
    return lengths * mixed / np.maximum(np.linalg.norm(mixed, axis=1, keepdims=True), 1e-30)


def smoothed_allocation(task: LinkPrediction, scope: Scope, max_utility_drop: float) -> np.ndarray:
    """Resource allocation at a low rank, smoothed over peers as far as the budget allows."""
    given = low_rank_allocation(task.adjacency)
    least_utility = task.utility(given, "validation").value - max_utility_drop / 100
    least_hits = task.offers(given, "validation").hits.value - max_utility_drop / 100

    def fits_budget(strength: float) -> bool:
        rows = smoothed_directions(given, scope, strength)
        if task.utility(rows, "validation").value < least_utility:
            return False
        return task.offers(rows, "validation").hits.value >= least_hits

    strength = strongest(fits_budget)
    return smoothed_directions(given, scope, strength) if strength else given


def untrained(
    coordinates: Coordinates, utility: Callable[[np.ndarray], float], max_utility_drop: float
) -> np.ndarray:
    """`(degree + 1)^p [c, direction]`, with the p and c of the best validation `utility`.

    The direction is that of the graph's coordinates. Under a cosine oracle it is that of the
    features, beside as little of the graph's as keeps utility within the budget of the best.
    """
    popularity, _, features, spectral = coordinates
    spectral = spectral[:, :GRAPH_RANK] if features.size else spectral
    unit = spectral / np.maximum(np.linalg.norm(spectral, axis=1, keepdims=True), 1e-30)

    def embedding(power: float, common: float, length: float) -> np.ndarray:
        parts = np.full_like(popularity, common), features, length * unit
        return np.exp(power * popularity) * np.hstack(parts)

    lengths = GRAPH_LENGTHS if features.size else GRAPH_LENGTHS[:1]
    settings = product(POWERS, COMMON_PARTS, lengths)
    tried = {each: utility(embedding(*each)) for each in settings}
    floor = max(tried.values()) - max_utility_drop / 100
    allowed = [each for each in tried if tried[each] >= floor]
    return embedding(*min(allowed, key=lambda each: (each[2], -tried[each])))
