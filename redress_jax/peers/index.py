"""Preparing everybody's peers for training or repair: exactly, or for many people by an index.

FAISS's index proposes candidates, and the oracle ranks them. Recall is measured against exact
lists: on one sample to set the index's effort, and on another to report it.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from redress_jax.core.oracles import Oracle, check_similarities, node_count, top_peers
from redress_jax.core.search.lists import Neighbors, Pool
from redress_jax.core.sources import DenseCosine, Floored
from redress_jax.errors import InputError
from redress_jax.peers.faiss_process import FaissProcess
from redress_jax.peers.search import NoPeersError, compiled_pairs, feature_rows
from redress_jax.peers.ties import TOLERANCE

EXACT_UP_TO = 200_000  # people. The exact search takes quadratic time.
# The effort is raised until it reaches the first recall. A report warns below the second.
WANTED_RECALL, LEAST_RECALL = 0.97, 0.95
# The cells that a person's search visits, and its candidates for each peer, cheapest first.
EFFORTS = ((8, 8), (16, 12), (32, 24), (64, 48), (128, 96))
# Wider features, and oracles other than a cosine, are embedded through this many random people.
LANDMARKS = 256


class Prepared(NamedTuple):
    oracle: Oracle
    recall: float | None = None  # None if the search was exact


def prepare_exactly(oracle: Oracle, k: int) -> Oracle:
    """`oracle.prepare(k)`, but an oracle under which nobody has a peer is refused."""
    oracle = oracle.prepare(k)
    assert oracle.ideal is not None
    if not np.any(oracle.ideal.scores):
        raise NoPeersError
    return oracle


def prepare_everybody(oracle: Oracle, k: int, seed: int = 0) -> Prepared:
    """The oracle with everybody's k peers, from an index if there are too many people."""
    if (size := node_count(oracle)) <= EXACT_UP_TO:
        return Prepared(prepare_exactly(oracle, k))
    if not feature_rows(oracle):
        raise InputError(
            f"There are {size:,} people. Above {EXACT_UP_TO:,}, peers come from an index, which "
            "needs an oracle on dense features, such as cosine or distance."
        )
    rng = np.random.default_rng(seed)
    points, cells = _coordinates(oracle, rng), int(size**0.5)
    with FaissProcess(
        points[rng.choice(size, min(size, 50 * cells), replace=False)], cells
    ) as faiss:
        index = _Index(oracle, k, rng, points, faiss)
        tried, tested = rng.choice(size, (2, min(1024, size // 2)), replace=False).astype(np.int32)
        exact = _exact(oracle, tried, k)
        for effort in EFFORTS:
            if _recall(index.search(tried, *effort)[1], exact) >= WANTED_RECALL:
                break
        indices, scores = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
        for rows in _even_batches(index.order):
            indices[rows], scores[rows] = index.search(rows, *effort)
    check_similarities(scores)
    if not scores.any():
        raise NoPeersError
    ideal = Neighbors(*jax.device_put((indices, scores, scores > 0)))
    recall = _recall(scores[tested], _exact(oracle, tested, k))
    return Prepared(replace(oracle, ideal=ideal), recall)


class _Index:
    def __init__(
        self,
        oracle: Oracle,
        k: int,
        rng: np.random.Generator,
        points: np.ndarray,
        faiss: FaissProcess,
    ) -> None:
        self._oracle, self._k, self._rng, self._points, self._faiss = oracle, k, rng, points, faiss
        cells = np.empty(len(points), np.int32)
        # FAISS gives a tie to those who were added first, so people are added in a random order.
        for some in np.array_split(rng.permutation(len(points)), 32):
            cells[some] = faiss.add(points[some], some)
        # People of one cell visit the same others, which is quicker if they come together.
        self.order = np.argsort(cells).astype(np.int32)

    def search(self, rows: np.ndarray, cells: int, each: int) -> tuple[np.ndarray, np.ndarray]:
        """The peers of `rows`, and their similarities, which are 0 for no peer."""
        found = self._faiss.search(self._points[rows], cells, each * (self._k + 1))
        found = self._rng.permuted(found, axis=1)  # Each row draws its own lot.
        is_other = (found >= 0) & (found != rows[:, None])
        found = np.where(is_other, found, 0)
        scores = np.where(is_other, compiled_pairs(self._oracle, rows, found), 0)
        # NaN is ranked first, so that it is found and refused.
        best = np.argsort(-np.nan_to_num(scores, nan=2), axis=1, kind="stable")[:, : self._k]
        return np.take_along_axis(found, best, axis=1), np.take_along_axis(scores, best, axis=1)


def _coordinates(oracle: Oracle, rng: np.random.Generator) -> np.ndarray:
    """Points of an even width, whose distances roughly follow the oracle."""
    while isinstance(oracle.source, Floored):
        oracle = Oracle(oracle.source.inner, oracle.nodes)
    size, rows = node_count(oracle), feature_rows(oracle)[0]
    if isinstance(oracle.source, DenseCosine) and rows.shape[1] <= LANDMARKS:
        return np.pad(rows, ((0, 0), (0, rows.shape[1] % 2))).astype(np.float32, copy=False)
    # Nyström's method: everybody's similarities to a few people, along those people's main axes.
    landmarks, width = rng.choice(size, LANDMARKS, replace=False), LANDMARKS // 2
    among = np.nan_to_num(np.float64(oracle.similarity(landmarks, landmarks)))
    values, axes = (part[..., -width:] for part in np.linalg.eigh(among))
    whitening = np.float32(axes / np.sqrt(np.maximum(values, 1e-4)))
    points = np.empty((size, width), np.float32)
    for some in _even_batches(np.arange(size)):
        points[some] = np.nan_to_num(np.asarray(oracle.similarity(some, landmarks))) @ whitening
    return points


def _even_batches(rows: np.ndarray, length: int = 4096) -> np.ndarray:
    """Batches of one length, which is compiled once. The last is filled with the first rows."""
    return np.resize(rows, ((len(rows) + length - 1) // length, length))


def _exact(oracle: Oracle, rows: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(top_peers(oracle, jax.device_put(rows), k, Pool()).scores)


def _recall(found: np.ndarray, exact: np.ndarray) -> float:
    """The share of true peers found. Somebody who ties with the last of them counts as one."""
    hits = (found >= exact[:, -1:] - TOLERANCE) & (found > 0)
    return float(hits.sum() / (exact > 0).sum()) if exact.any() else 1.0
