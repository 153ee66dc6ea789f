"""Who is audited, who their peers are, and how well any list of people matches those peers."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np
from jax import Array

from redress_jax.checks import check_whole
from redress_jax.core.gains import ERR, NDCG
from redress_jax.core.neighbors import Pool
from redress_jax.core.oracles import Oracle, list_length, node_count, pair_similarities, peers
from redress_jax.errors import InputError

SAMPLE_ABOVE = 50_000
DEFAULT_SAMPLE = 5_000
MAX_AUDITED = 200_000
MAX_K = 100
# The shuffled level is a mean over about this many random lists.
SHUFFLED_LISTS = 15_000
MAX_SHUFFLES = 200


@dataclass(frozen=True)
class Sampling:
    """How many peers each person has, and how many people are audited."""

    k: int = 10
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1, MAX_K)
        check_whole("seed", self.seed, 0, 2**63 - 1)
        if self.sample is not None:
            check_whole("sample", self.sample, 2, MAX_AUDITED)

    def choose(self, among: np.ndarray) -> np.ndarray:
        count = self.sample or (DEFAULT_SAMPLE if len(among) > SAMPLE_ABOVE else len(among))
        if count >= len(among):
            return among
        return np.sort(np.random.default_rng(self.seed).choice(among, count, replace=False))


@dataclass(frozen=True, eq=False)
class Peers:
    """The oracle's top k among everybody, for each audited person. It serves any outputs."""

    oracle: Oracle
    among: np.ndarray  # the people whom the figures are about
    rows: np.ndarray  # those of them who are audited: all, or a sample
    indices: np.ndarray  # [rows, k]
    similarities: np.ndarray  # [rows, k]; 0 is no peer
    is_tied: np.ndarray  # [rows]: somebody left off the list is as similar as the last on it
    seed: int

    @property
    def k(self) -> int:
        return self.indices.shape[1]

    @property
    def is_sampled(self) -> bool:
        return len(self.rows) < len(self.among)

    @property
    def has_peer(self) -> np.ndarray:
        return self.similarities[:, 0] > 0

    def mean_over_peers(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` [rows, k] over each person's peers; NaN without any."""
        is_peer = self.similarities > 0
        return (values * is_peer).sum(axis=1) / np.where(self.has_peer, is_peer.sum(axis=1), np.nan)

    def quality(self, lists: np.ndarray) -> dict[str, np.ndarray]:
        """NDCG and ERR of each person's list; NaN for those without a peer."""
        dcg, err = self._dcg_and_err(lists)
        return {
            "ndcg": np.minimum(dcg / self._ideal_dcg, 1),
            "err": np.where(self.has_peer, err, np.nan),
        }

    @cached_property
    def shuffled_quality(self) -> dict[str, np.ndarray]:
        """`quality` when outputs are dealt out at random, which makes every list a random one."""
        size, random = node_count(self.oracle), np.random.default_rng([self.seed, 1])
        draws = []
        for _ in range(min(-(-SHUFFLED_LISTS // len(self.rows)), MAX_SHUFFLES)):
            # Distinct steps round a shuffled circle reach distinct others.
            circle, steps = random.permutation(size), random.choice(size - 1, self.k, False) + 1
            seats = np.argsort(circle)[self.rows]
            draws.append(self.quality(circle[(seats[:, None] + steps) % size]))
        return {name: np.mean([draw[name] for draw in draws], axis=0) for name in draws[0]}

    @cached_property
    def _ideal_dcg(self) -> np.ndarray:
        return np.where(self.has_peer, self._dcg_and_err(self.indices)[0], np.nan)

    def _dcg_and_err(self, lists: np.ndarray) -> np.ndarray:
        return np.array(_list_values(self.oracle, self.rows, lists.astype(np.int32)), np.float64)


class NoPeersError(InputError):
    """None of the people asked about is similar to anybody."""


def find_peers(oracle: Oracle, sampling: Sampling, among: np.ndarray | None = None) -> Peers:
    """The peers of the people `among` (indices; all by default), or of a sample of them."""
    size = node_count(oracle)
    k = list_length(sampling.k, size)
    among = np.arange(size) if among is None else np.unique(among)
    rows = sampling.choose(among).astype(np.int32)
    # One more than needed shows whether a tie decided the last place.
    found = peers(oracle, jax.device_put(rows), min(k + 1, size - 1), Pool())
    indices, scores, _ = jax.device_get(found)
    if not scores.any():
        raise NoPeersError(
            "No audited person has a similarity above 0 to anybody, so there are no peers to "
            "compare with. Choose another oracle, or a larger `sample`."
        )
    is_tied = ((scores[:, k:] == scores[:, k - 1 : k]) & (scores[:, k:] > 0)).any(axis=1)
    return Peers(oracle, among, rows, indices[:, :k], scores[:, :k], is_tied, sampling.seed)


@jax.jit
def _list_values(oracle: Oracle, rows: Array, lists: Array) -> tuple[Array, Array]:
    similarities = pair_similarities(oracle, rows, lists)
    return NDCG.value(similarities), ERR.value(similarities)
