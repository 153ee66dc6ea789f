"""Everybody's peers where an exact search is too dear.

FAISS's index shortlists, and the oracle ranks the shortlist. Recall is measured against exact
lists: on one sample to set the index's effort, and on another to report it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.analysis.peer_search import TOLERANCE, compiled_pairs, described_rows, unfloored
from redress_jax.analysis.peers import NoPeersError
from redress_jax.analysis.spreading import prepare_spread
from redress_jax.core.neighbors import Neighbors, Pool
from redress_jax.core.oracles import Oracle, node_count, peers
from redress_jax.core.sources import DenseCosine
from redress_jax.errors import InputError

EXACT_UP_TO = 200_000  # people
MEASURED, WANTED_RECALL, LEAST_RECALL = 1024, 0.97, 0.95
# The cells that a person's search visits, and its candidates for each peer.
EFFORTS = ((8, 8), (16, 12), (32, 24), (64, 48), (128, 96))
LANDMARKS, MOST_COORDINATES, BLOCK = 256, 128, 4096


class Prepared(NamedTuple):
    oracle: Oracle
    recall: float | None = None  # None if the search was exact


def prepare_everybody(oracle: Oracle, k: int, seed: int = 0) -> Prepared:
    if (size := node_count(oracle)) <= EXACT_UP_TO:
        return Prepared(prepare_spread(oracle, k, seed))
    if not described_rows(oracle):
        raise InputError(
            f"There are {size:,} people. Above {EXACT_UP_TO:,}, peers come from an index, which "
            "needs an oracle on dense features, such as cosine or distance."
        )
    rng = np.random.default_rng(seed)
    index = _Index(oracle, k, rng)
    tried, tested = rng.choice(size, (2, min(MEASURED, size // 2)), replace=False).astype(np.int32)
    exact = _exact(oracle, tried, k)
    for effort in EFFORTS:
        if _recall(index.search(tried, *effort)[1], exact) >= WANTED_RECALL:
            break
    indices, scores = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
    for rows in np.resize(index.order, (-(-size // BLOCK), BLOCK)):
        indices[rows], scores[rows] = index.search(rows, *effort)
    if np.isnan(scores).any():
        raise InputError("Some of the oracle's similarities are NaN or outside [0, 1].")
    if not scores.any():
        raise NoPeersError
    ideal = jax.device_put(Neighbors(indices, scores, scores > 0))  # type: ignore[arg-type]
    recall = _recall(scores[tested], _exact(oracle, tested, k))
    return Prepared(replace(oracle, ideal=ideal), recall)


class _Index:
    def __init__(self, oracle: Oracle, k: int, rng: np.random.Generator) -> None:
        import faiss

        self._oracle, self._k, self._rng = oracle, k, rng
        self._points = points = _coordinates(oracle, rng)
        size, width = points.shape
        cells, codes = int(size**0.5), width if width <= 32 else width // 2
        index: Any = faiss.index_factory(width, f"IVF{cells},PQ{codes}x4fsr")
        index.cp.niter, index.cp.min_points_per_centroid = 10, 1
        index.train(points[rng.choice(size, min(size, 50 * cells), replace=False)])
        index.add(points)
        self._index = index
        # People of one cell visit the same others, which is quicker if they come together.
        self.order = np.int32(np.argsort(index.quantizer.assign(points, 1)[:, 0]))

    def search(self, rows: np.ndarray, cells: int, each: int) -> tuple[np.ndarray, np.ndarray]:
        """The peers of `rows`, and their similarities, which are 0 for no peer."""
        self._index.nprobe = cells
        found = self._index.search(self._points[rows], each * (self._k + 1))[1]
        found = np.int32(self._rng.permuted(found, axis=1))  # So that lots settle ties.
        is_other = (found >= 0) & (found != rows[:, None])
        found = np.where(is_other, found, 0)
        scores = np.asarray(compiled_pairs(self._oracle, rows, found)) * is_other
        best = np.argsort(-np.nan_to_num(scores, nan=2), axis=1, kind="stable")[:, : self._k]
        return np.take_along_axis(found, best, axis=1), np.take_along_axis(scores, best, axis=1)


def _coordinates(oracle: Oracle, rng: np.random.Generator) -> np.ndarray:
    """Points of an even width, whose distances roughly follow the oracle."""
    oracle = unfloored(oracle)
    size, rows = node_count(oracle), described_rows(oracle)[0]
    if isinstance(oracle.source, DenseCosine) and rows.shape[1] <= 2 * MOST_COORDINATES:
        return np.pad(rows, ((0, 0), (0, rows.shape[1] % 2))).astype(np.float32, copy=False)
    # Nyström's method: everybody's similarities to a few people, along those people's main axes.
    landmarks = rng.choice(size, LANDMARKS, replace=False)
    among = np.nan_to_num(np.float64(oracle.similarity(landmarks, landmarks)))
    values, axes = (part[..., -MOST_COORDINATES:] for part in np.linalg.eigh(among))
    whitening = np.float32(axes / np.sqrt(np.maximum(values, 1e-4)))
    points = np.empty((size, MOST_COORDINATES), np.float32)
    for some in np.resize(np.arange(size), (-(-size // BLOCK), BLOCK)):
        points[some] = np.nan_to_num(np.asarray(oracle.similarity(some, landmarks))) @ whitening
    return points


def _exact(oracle: Oracle, rows: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(peers(oracle, jax.device_put(rows), k, Pool()).scores)


def _recall(found: np.ndarray, exact: np.ndarray) -> float:
    """From similarities, because somebody who ties with the last peer is as much a peer."""
    hits = (found >= exact[:, -1:] - TOLERANCE) & (found > 0)
    return float(hits.sum() / (exact > 0).sum()) if exact.any() else 1.0
