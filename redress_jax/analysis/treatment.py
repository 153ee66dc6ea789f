"""How one set of outputs treats each audited person, beside that person's peers."""

from dataclasses import dataclass

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.nearest import OutputIndex
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Peers

# Outputs that differ by less than this share of their size differ only by float64's rounding.
ROUNDING = 1e-14
_RANGES = {"peer_gap_ratio": (0, np.inf), "signed_gap": (-np.inf, np.inf)}


@dataclass(frozen=True, eq=False)
class Treatment:
    """Each array has one row per audited person. Measures are NaN for those without a peer."""

    peers: Peers
    outcomes: Outcomes
    nearest: np.ndarray  # [rows, k]: the people with the most similar outputs
    measures: dict[str, np.ndarray]  # ndcg, err and, where they apply, the gaps and disagreement
    by_chance: dict[str, np.ndarray]  # the same measures, against random people in place of peers
    twins: np.ndarray  # how many others have the same outputs
    spread: float  # how far everybody's outputs differ, as a share of their size

    @property
    def is_constant(self) -> bool:
        return self.spread <= ROUNDING

    @property
    def lead(self) -> str:
        """The measure that the verdict rests on."""
        return "ndcg" if self.outcomes.score is None else "peer_gap_ratio"

    def terms(self, chosen: np.ndarray | bool = True) -> dict[str, np.ndarray]:
        """For each figure, one term per `chosen` person with a peer. Their mean is the figure."""
        counted = self.peers.has_peer & chosen
        if not counted.any():
            return {}
        terms = {name: values[counted] for name, values in self.measures.items()}
        if (gaps := terms.pop("peer_gap", None)) is not None and not self.is_constant:
            random_gaps = self.by_chance["peer_gap"][counted]
            terms["peer_gap_ratio"] = intervals.ratio_terms(gaps, random_gaps)
        return terms

    def figures(self, chosen: np.ndarray | bool = True) -> dict[str, Estimate]:
        return {
            name: intervals.mean(terms).within(*_RANGES.get(name, (0, 1)))
            for name, terms in self.terms(chosen).items()
        }

    def shuffled(self) -> dict[str, float]:
        """What the figures would be if the same outputs were dealt out at random."""
        counted = self.peers.has_peer
        levels = {name: float(values[counted].mean()) for name, values in self.by_chance.items()}
        if "peer_gap" in levels and not self.is_constant:
            levels["peer_gap_ratio"] = 1.0
        return levels

    def worst(self, count: int) -> np.ndarray:
        """Positions among the audited: furthest on the bad side of their peers, or lowest NDCG."""
        if self.outcomes.score is None:
            standing = self.measures["ndcg"] - (1 - 1e-6)
        else:
            standing = self.outcomes.direction * self.measures["signed_gap"]
        order = np.argsort(standing, kind="stable")[: 0 if self.is_constant else count]
        return order[standing[order] < 0]


def measure_treatment(peers: Peers, outcomes: Outcomes) -> Treatment:
    rows, score, decisions = peers.rows, outcomes.score, outcomes.decisions
    index = OutputIndex(outcomes.values)
    nearest = index.nearest(rows, peers.k)
    measures, by_chance = peers.quality(nearest), dict(peers.shuffled_quality)
    if score is not None:
        differences = score[rows, None] - score[peers.indices]
        measures["signed_gap"] = peers.mean_over_peers(differences)
        measures["peer_gap"] = peers.mean_over_peers(np.abs(differences))
        by_chance["peer_gap"] = _mean_distances(score)[rows]
    if decisions is not None:
        differs = decisions[rows, None] != decisions[peers.indices]
        measures["disagreement"] = peers.mean_over_peers(differs)
        unlike = len(decisions) - np.bincount(decisions)[decisions[rows]]
        by_chance["disagreement"] = unlike / (len(decisions) - 1)
    points = index.points if score is None else score
    spread = np.ptp(points, axis=0).max() / (max(points.max(), -points.min()) or 1)
    return Treatment(
        peers, outcomes, nearest, measures, by_chance, index.twins(rows), float(spread)
    )


def _mean_distances(scores: np.ndarray) -> np.ndarray:
    """Each score's mean absolute difference to all the others, in float64 and without n x n."""
    order = np.argsort(scores)
    # A step between sorted neighbours counts once for each score on its far side.
    steps, below = np.diff(scores[order], prepend=scores.min()), np.arange(len(scores))
    down, up = np.cumsum(steps * below), np.cumsum(steps * (len(scores) - below))
    distances = np.empty(len(scores))
    distances[order] = (down + (up[-1] - up)) / (len(scores) - 1)
    return distances
