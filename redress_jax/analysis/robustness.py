"""Whether the verdict survives other peers: another number of them, or another oracle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from redress_jax.analysis.comparison import paired_change
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.peer_search import rank_peers, twin_keys
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.scales import Scales
from redress_jax.analysis.ties import Blocks
from redress_jax.analysis.treatment import Treatment, band_of, verdict_of
from redress_jax.core.oracles import Oracle

CHECKED_PEOPLE, LEAST_CHECKED = 2000, 200
CHECKED_NUMBERS = 10**10  # people checked x everybody x columns


class OtherOracle(NamedTuple):
    kind: str
    oracle: Oracle
    scales: Scales | None


class Rerun(NamedTuple):
    k: int
    oracle: str | None  # its kind, if it is another
    people: int
    figure: Estimate  # the leading one
    band: str
    change: Estimate | None  # in that figure
    keeps_band: bool  # whether the audit's own band is within its interval
    keeps_change: bool  # whether a clear change has the same sign

    @property
    def survives(self) -> bool:
        return self.keeps_band and self.keeps_change


def check_robustness(
    sides: Sequence[Treatment],
    change_sign: int,
    has_disadvantage: bool,
    other: OtherOracle | None,
    width: int,
) -> list[Rerun]:
    """`sides` are the treatment and any before it. `other` is on `width` columns."""
    peers, variants = sides[0].peers, dict[str | None, Peers]()
    if peers.other_k != peers.k:
        variants[None] = replace(peers, k=peers.other_k, rows=_some(peers, CHECKED_PEOPLE))
    if other is not None:
        kind, oracle, scales = other
        twins = twin_keys(oracle)
        assert twins is not None
        blocks = Blocks(twins, peers.order)
        rows = _some(peers, max(CHECKED_NUMBERS // (len(blocks) * width), LEAST_CHECKED))
        ranking = rank_peers(oracle, blocks, rows, peers.depth)
        variants[kind] = replace(peers, oracle=oracle, rows=rows, ranking=ranking, scales=scales)
    return [
        _rerun(sides, variant, kind, change_sign, has_disadvantage)
        for kind, variant in variants.items()
        if variant.has_peer.any()
    ]


def _some(peers: Peers, count: int) -> np.ndarray:
    return np.sort(peers.first(peers.rows, min(count, CHECKED_PEOPLE)))


def _rerun(
    sides: Sequence[Treatment],
    peers: Peers,
    kind: str | None,
    change_sign: int,
    has_disadvantage: bool,
) -> Rerun:
    after, *earlier = (replace(side, peers=peers) for side in sides)
    change = paired_change(earlier[0], after, after.lead) if earlier else None
    low, high = after.progress.interval or (after.progress.value,) * 2
    bands = sides[0].band, after.band, *map(band_of, np.linspace(low, high, 50))
    own, *within_reach = (verdict_of(band, has_disadvantage) for band in bands)
    return Rerun(
        peers.k,
        kind,
        len(peers.rows),
        after.figure(after.lead),
        within_reach[0],
        change,
        own in within_reach,
        change is None or change.value * change_sign >= 0,
    )
