"""The nodes among which training seeks fairness, and how fair outputs are among them.

These figures read the lists that the oracle prepared for the loss, so they need no second search.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import safe_divide
from redress_jax.core.gains import ERR, NDCG, PAPER_ERR, Metric, dcg
from redress_jax.core.losses import draw_anchors
from redress_jax.core.metrics import gap_ratio, ranking_metrics
from redress_jax.core.oracles import (
    Oracle,
    is_prepared,
    list_length,
    node_count,
    pair_similarities,
    prepare_within,
    top_peers,
)
from redress_jax.core.ranking import RankingInputs, predicted_lists
from redress_jax.core.search.lists import Eligibility, Neighbors
from redress_jax.training.devices import replicate

# Up to this many nodes, all of them rank in every step. Beyond it, a random batch does.
MAX_FULL_BATCH = 40_000
SEARCHED_PEERS = 512  # the anchors of a step's term, if their peers must be searched for
# How many nodes judge a checkpoint. NDCG needs a search for each, and the others do not.
JUDGED_NODES = 512
JUDGED_SCORES = 2048
JUDGED_DECISIONS = 4096

Judge = Callable[[np.ndarray], float]
"""The fairness of outputs, higher being fairer."""

SHUFFLED_LISTS = 2048
# Two ways to compute one similarity may differ by this much.
ROUNDING = 1e-6


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scope:
    """The nodes among which fairness is sought, and their oracle."""

    oracle: Oracle  # restricted to `nodes`
    nodes: Array | None = None  # None for all
    k: int = field(default=10, metadata={"static": True})
    present: Array | None = None  # how many nodes are real, if the rest are padding
    # If only the first nodes rank, their number. The oracle need know only their rows.
    anchors: int | None = field(default=None, metadata={"static": True})

    @staticmethod
    def padded(oracle: Oracle, present: int, k: int) -> "Scope":
        """The scope of the first `present` nodes, in the shapes of all. Small ones are prepared."""
        scope = Scope(oracle, k=k, present=jax.device_put(np.int32(present)))
        if scope.size > MAX_FULL_BATCH:
            return scope
        return replace(scope, oracle=prepare_within(oracle, scope.length, scope.eligible))

    @property
    def eligible(self) -> Eligibility:
        return Eligibility(None if self.present is None else jnp.arange(self.size) < self.present)

    @property
    def size(self) -> int:
        return node_count(self.oracle)

    @property
    def length(self) -> int:
        return list_length(self.k, self.size)

    def members(self) -> np.ndarray:
        """The numbers of its nodes in the whole graph."""
        nodes = np.arange(self.size) if self.nodes is None else np.asarray(self.nodes)
        return nodes if self.present is None else nodes[: int(self.present)]

    def drawn_peers(self, outputs: Array, key: Array, most: int) -> tuple[Array, Array, Array]:
        """For a term: up to `most` rows, their lists, and weights that sum to 1 over the peers."""
        count = most if is_prepared(self.oracle, self.length) else SEARCHED_PEERS
        rows = draw_anchors(self.request(outputs), key, count).rows
        found = top_peers(self.oracle, rows, self.length, self.eligible)
        is_peer = (found.scores > 0) & self.eligible.includes(rows)[:, None]
        return rows, found.indices, is_peer / jnp.maximum(is_peer.sum(), 1)

    def request(self, outputs: Any, anchors: Array | None = None) -> RankingInputs:
        ranked = outputs if self.nodes is None else outputs[self.nodes]
        rows = jnp.arange(self.anchors or self.size, dtype=jnp.int32)
        return RankingInputs(
            ranked, self.oracle, rows if anchors is None else anchors, self.eligible
        )


def make_judge(
    scope: Scope, nodes: np.ndarray | None, metric: Metric = NDCG, *, is_score: bool = False
) -> Judge:
    """`metric`, or for one score minus the peer-gap ratio, over a fixed sample of `nodes`."""
    anchors = judged_places(scope, nodes, JUDGED_SCORES if is_score else JUDGED_NODES)
    anchors = replicate(anchors)

    def judge(outputs: np.ndarray) -> float:
        fairness = _fairness(replicate(outputs), scope, anchors, metric)
        return float(jax.device_get(fairness))

    return judge


def judged_places(scope: Scope, nodes: np.ndarray | None, count: int) -> Array:
    """Up to `count` of those `nodes` that have a peer. If there are none, anybody will do."""
    members = scope.members()
    places = np.arange(scope.anchors or len(members))
    if scope.oracle.ideal is not None:
        with_peers = np.flatnonzero(np.asarray(scope.oracle.ideal.scores)[:, 0] > 0)
        places = with_peers if len(with_peers) else places
    if nodes is not None:
        wanted = places[np.isin(members[places], nodes)]
        places = wanted if len(wanted) else places
    chosen = np.random.default_rng(0).permutation(places)[:count]
    if scope.present is not None:  # Repeats keep the shape the same, however many are present.
        chosen = np.resize(chosen, count)
    return jax.device_put(np.int32(chosen))


@jax.jit(static_argnames="metric")
def _fairness(outputs: Array, scope: Scope, anchors: Array, metric: Metric) -> Array:
    request = scope.request(outputs, anchors)
    if outputs.shape[1] == 1:
        return -gap_ratio(request, scope.length)
    return jnp.mean(ranking_metrics(request, scope.length, (metric,))[0])


class Disagreement(NamedTuple):
    """The shares of pairs that get different decisions."""

    peers: float
    random: float

    @property
    def ratio(self) -> float:
        """One decision for everybody gives 1, as shuffled decisions do."""
        return self.peers / self.random if self.random else 1.0


def make_disagreement(
    scope: Scope, nodes: np.ndarray, most: int = JUDGED_DECISIONS
) -> Callable[[np.ndarray], Disagreement]:
    """From everybody's class to that between some of `nodes` and others of the scope."""
    places = judged_places(scope, nodes, most)
    members = scope.members()
    found = _peers_of(scope, places)
    own = members[np.asarray(places)]
    theirs = members[found.indices]
    is_peer = found.scores > 0

    def disagreement(classes: np.ndarray) -> Disagreement:
        differing = (classes[theirs] != classes[own, None])[is_peer].sum()
        unlike = len(members) - np.bincount(classes[members])[classes[own]]
        return Disagreement(
            float(differing / max(1, is_peer.sum())), float(unlike.mean() / (len(members) - 1))
        )

    return disagreement


def _peers_of(scope: Scope, places: Array) -> Neighbors:
    if not is_prepared(scope.oracle, scope.length):
        return jax.device_get(top_peers(scope.oracle, places, scope.length, scope.eligible))
    # On the host, which compiles nothing.
    rows = np.asarray(places)
    return jax.tree.map(lambda part: np.asarray(part)[rows, : scope.length], scope.oracle.ideal)


def is_rankable(outputs: Any) -> bool:
    """Whether they are logits or an embedding, and not just a way to write scores."""
    return isinstance(outputs, np.ndarray) and outputs.shape[1] > 1


def fairness_figures(outputs: np.ndarray, scope: Scope) -> dict[str, Any]:
    """Means over the nodes that have a peer, and the paper's means, which count the rest as 0."""
    ndcg, err, paper_err, overlap = np.array(_per_node(outputs, scope), np.float64)
    has_peers = peer_lists(scope)[1].any(axis=1)
    count = max(1, int(has_peers.sum()))
    return {
        "ndcg": float(ndcg.sum() / count),
        "err": float(err.sum() / count),
        "overlap": float(overlap.sum() / count),
        "paper_ndcg": float(ndcg.mean()),
        "paper_err": float(paper_err.mean()),
        "nodes_without_peers": int((~has_peers).sum()),
    }


def shuffled_ndcg(scope: Scope) -> float:
    """The NDCG of outputs that are dealt out at random, over the nodes that have a peer."""
    rng = np.random.default_rng(0)
    with_peers = np.flatnonzero(peer_lists(scope)[1].any(axis=1))
    if not len(with_peers):
        return 0.0
    rows = np.resize(rng.permutation(with_peers), SHUFFLED_LISTS)
    others = (rows[:, None] + rng.integers(1, scope.size, (len(rows), scope.length))) % scope.size
    return float(_mean_ndcg(scope, np.int32(rows), np.int32(others)))


def peer_lists(scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    """Each node's top k by the oracle, and which of them are peers: similar to it at all."""
    indices, scores, _ = jax.device_get(scope.oracle.ideal)
    return indices[:, : scope.length], scores[:, : scope.length] > 0


@jax.jit
def _per_node(outputs: Array, scope: Scope) -> list[Array]:
    request = scope.request(outputs)
    listed = predicted_lists(request, request.space("cosine"), scope.length).scores
    ideal = top_peers(scope.oracle, request.rows, scope.length, request.eligible).scores
    # Somebody who ties with the last peer is as much a peer, whatever their index.
    found = ((listed >= ideal[:, -1:] - ROUNDING) & (listed > 0)).sum(axis=1)
    ndcg = jnp.minimum(safe_divide(dcg(listed), dcg(ideal)), 1)
    values = (
        ndcg,
        ERR.value(listed),
        PAPER_ERR.value(listed),
        safe_divide(found, (ideal > 0).sum(axis=1)),
    )
    return [request.finish(each) for each in values]


@jax.jit
def _mean_ndcg(scope: Scope, rows: Array, lists: Array) -> Array:
    ideal = top_peers(scope.oracle, rows, scope.length, scope.eligible).scores
    return (dcg(pair_similarities(scope.oracle, rows, lists)) / dcg(ideal)).mean()


def averaging_matrix(lists: np.ndarray, counts: np.ndarray, size: int) -> sp.csr_array:
    """[len(lists), size], with equal weights that sum to 1 on the entries that `counts` marks."""
    weights = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    places = np.nonzero(counts)[0], lists[counts]
    return sp.csr_array((weights[counts].astype(np.float32), places), (len(lists), size))
