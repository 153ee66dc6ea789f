"""Preparing everybody's peers for training or repair: exactly, or for many people by an index.

FAISS's index proposes candidates, and the oracle ranks them. Recall is measured against exact
lists: on one sample to set the index's effort, and on another to report it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from redress_jax.core.oracles import Oracle, check_similarities, node_count, top_peers
from redress_jax.core.search.lists import Eligibility, Neighbors
from redress_jax.core.sources import DenseCosine, Floored
from redress_jax.errors import InputError
from redress_jax.peers.faiss_process import FaissProcess
from redress_jax.peers.search import NoPeersError, compiled_pairs, feature_rows
from redress_jax.peers.ties import TOLERANCE

EXACT_UP_TO = 200_000  # people. The exact search takes quadratic time.
WANTED_RECALL = 0.97  # The effort is raised until it reaches this.
LEAST_RECALL = 0.95  # A report warns below this.
RECALL_SAMPLE = 1024  # people, who measure a recall to a fraction of a point
PEOPLE_PER_CELL = 50  # in the sample that places the index's cells
BATCH = 4096  # people at once. With one length, the oracle's program is compiled once.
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
    size = node_count(oracle)
    if size <= EXACT_UP_TO:
        return Prepared(prepare_exactly(oracle, k))
    if not feature_rows(oracle):
        raise InputError(
            f"There are {size:,} people. Above {EXACT_UP_TO:,}, peers come from an index, which "
            "needs an oracle on dense features, such as cosine or distance."
        )
    rng = np.random.default_rng(seed)
    points = _coordinates(oracle, rng)
    cells = int(size**0.5)
    sample = rng.choice(size, min(size, PEOPLE_PER_CELL * cells), replace=False)
    with FaissProcess(points[sample], cells) as faiss:
        index = _Index(oracle, k, rng, points, faiss)
        sample_size = min(RECALL_SAMPLE, size // 2)
        tried, tested = rng.choice(size, (2, sample_size), replace=False).astype(np.int32)
        exact = _exact(oracle, tried, k)
        for effort in EFFORTS:
            _, similarities = index.search(tried, *effort)
            if _recall(similarities, exact) >= WANTED_RECALL:
                break
        indices = np.empty((size, k), np.int32)
        scores = np.empty((size, k), np.float32)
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
        self._oracle = oracle
        self._k = k
        self._rng = rng
        self._points = points
        self._faiss = faiss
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
        ranked_by = np.nan_to_num(scores, nan=2)
        best = np.argsort(-ranked_by, axis=1, kind="stable")[:, : self._k]
        return np.take_along_axis(found, best, axis=1), np.take_along_axis(scores, best, axis=1)


def _coordinates(oracle: Oracle, rng: np.random.Generator) -> np.ndarray:
    """Points of an even width, whose distances roughly follow the oracle."""
    while isinstance(oracle.source, Floored):
        oracle = Oracle(oracle.source.inner, oracle.nodes)
    size = node_count(oracle)
    rows = feature_rows(oracle)[0]
    if isinstance(oracle.source, DenseCosine) and rows.shape[1] <= LANDMARKS:
        return np.pad(rows, ((0, 0), (0, rows.shape[1] % 2))).astype(np.float32, copy=False)
    # Nyström's method: everybody's similarities to a few people, along those people's main axes.
    landmarks = rng.choice(size, LANDMARKS, replace=False)
    width = LANDMARKS // 2
    among = np.nan_to_num(np.float64(oracle.similarity(landmarks, landmarks)))
    values, axes = (part[..., -width:] for part in np.linalg.eigh(among))
    whitening = np.float32(axes / np.sqrt(np.maximum(values, 1e-4)))
    points = np.empty((size, width), np.float32)
    for some in _even_batches(np.arange(size)):
        similarities = np.asarray(oracle.similarity(some, landmarks))
        points[some] = np.nan_to_num(similarities) @ whitening
    return points


def _even_batches(rows: np.ndarray) -> np.ndarray:
    """The last is filled up with the first rows."""
    return np.resize(rows, (math.ceil(len(rows) / BATCH), BATCH))


def _exact(oracle: Oracle, rows: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(top_peers(oracle, jax.device_put(rows), k, Eligibility()).scores)


def _recall(found: np.ndarray, exact: np.ndarray) -> float:
    """The share of true peers found. Somebody who ties with the last of them counts as one."""
    hits = (found >= exact[:, -1:] - TOLERANCE) & (found > 0)
    return float(hits.sum() / (exact > 0).sum()) if exact.any() else 1.0
