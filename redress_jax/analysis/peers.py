"""Who is audited, and who their peers are. People who tie for the last places share them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from redress_jax.analysis.order import inverted, shuffled_order
from redress_jax.analysis.peer_search import listed_similarities, rank_peers, twin_keys
from redress_jax.analysis.scales import Scales
from redress_jax.analysis.sensitivity import PROBED_PEOPLE, WINDOW, Probe
from redress_jax.analysis.ties import Blocks, Lists, Ranking, Shares
from redress_jax.checks import check_whole
from redress_jax.core.oracles import Oracle, list_length, node_count
from redress_jax.errors import InputError

SAMPLE_ABOVE = 50_000
DEFAULT_SAMPLE = 5_000
MAX_AUDITED = 200_000
MAX_K = 100
DOUBLED_UP_TO = 25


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

    def count(self, people: int) -> int:
        return self.sample or (DEFAULT_SAMPLE if people > SAMPLE_ABOVE else people)


@dataclass(frozen=True, eq=False)
class Peers:
    """The oracle's top k among everybody, for each audited person. It serves any outputs."""

    oracle: Oracle
    among: np.ndarray  # the people whom the figures are about
    rows: np.ndarray  # those of them who are audited: all, or a sample
    k: int
    ranking: Ranking  # `depth` deep
    order: np.ndarray  # everybody, in a random order that does not depend on their rows
    seed: int
    scales: Scales | None = None  # what the oracle estimated from these people

    @property
    def is_sampled(self) -> bool:
        return len(self.rows) < len(self.among)

    @property
    def other_k(self) -> int:
        """The number of peers with which the verdict is checked."""
        return _other_k(self.k, len(self.order))

    @property
    def depth(self) -> int:
        return _depth(self.k, len(self.order))

    @cached_property
    def counts(self) -> np.ndarray:
        """How many peers each audited person has."""
        return np.minimum(self.candidates, self.k)

    @cached_property
    def candidates(self) -> np.ndarray:
        """Their number if all who tie for the last place are counted."""
        return self._top.lengths(self.rows)

    @property
    def has_peer(self) -> np.ndarray:
        return self.counts > 0

    @cached_property
    def shares(self) -> Shares:
        return self._top.shares(self.rows, self.k)

    @cached_property
    def drawn(self) -> Lists:
        """Each person's k peers and the runner-up, with ties settled by lot."""
        return self.ranking.cut(self.k + 1).lists(self.rows, self.k + 1)

    @cached_property
    def similarities(self) -> np.ndarray:
        """To the people `drawn`; 0 is no peer."""
        return listed_similarities(self.oracle, self.rows, self.drawn.people)

    @cached_property
    def probe(self) -> Probe | None:
        if self.scales is None or not self.has_peer.any():
            return None
        rows, width = (
            self.first(self.rows[self.has_peer], PROBED_PEOPLE),
            min(self.k + WINDOW, self.depth),
        )
        ranked = self.ranking.cut(width).lists(rows, width)
        return Probe(self.scales, np.searchsorted(self.rows, rows), rows, ranked, self.k)

    def first(self, people: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` of `people` at random, in random order."""
        return _first(self.order, people, count)

    def of(self, rows: np.ndarray) -> "Peers":
        """The peers of anybody, audited or not."""
        ranking = rank_peers(self.oracle, self.ranking.blocks, rows, self.depth)
        return replace(self, rows=rows, ranking=ranking)

    @cached_property
    def _top(self) -> Ranking:
        return self.ranking.cut(self.k)


class NoPeersError(InputError):
    """None of the people asked about is similar to anybody."""

    def __init__(self) -> None:
        super().__init__(
            "No audited person has a similarity above 0 to anybody, so there are no peers to "
            "compare with. Choose another oracle, a lower `min_similarity` or a larger `sample`."
        )


def find_peers(
    oracle: Oracle,
    sampling: Sampling,
    among: np.ndarray | None = None,
    keys: Sequence[np.ndarray] = (),
    scales: Scales | None = None,
) -> Peers:
    """The peers of the people `among` (indices; all by default), or of a sample of them.

    `keys` tell apart people whom the oracle's rows do not, so that their order plays no part.
    """
    size, twins = node_count(oracle), twin_keys(oracle)
    k = list_length(sampling.k, size)
    order = shuffled_order([*keys] if twins is None else [twins, *keys], size, sampling.seed)
    blocks = Blocks(inverted(order) if twins is None else twins, order)
    among = np.arange(size) if among is None else np.unique(among)
    rows = np.sort(_first(order, among, sampling.count(len(among))))
    ranking = rank_peers(oracle, blocks, rows, _depth(k, size))
    if not len(ranking.source):
        raise NoPeersError
    return Peers(oracle, among, rows, k, ranking, order, sampling.seed, scales)


def _first(order: np.ndarray, people: np.ndarray, count: int) -> np.ndarray:
    return order[np.isin(order, people, kind="table")][:count]


def _other_k(k: int, size: int) -> int:
    return 2 * k if k <= DOUBLED_UP_TO and 2 * k < size else max(k // 2, 1)


def _depth(k: int, size: int) -> int:
    return min(max(k, _other_k(k, size)) + 1, size - 1)
