"""How one set of outputs treats each audited person, beside that person's peers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from redress_jax.analysis import gaps
from redress_jax.analysis.influence import Influence, Measure
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.list_quality import list_quality, shuffled_quality
from redress_jax.analysis.nearest import OutputIndex
from redress_jax.analysis.order import inverted
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.ties import Ranking

# Outputs that differ by less than this share of their size differ only by float64's rounding.
ROUNDING = 1e-14
# How far the leading measure is on the way from shuffled outputs (0) to perfect ones (1).
BANDS = {"strong": 0.6, "moderate": 0.25, "weak": 0.05}
_RANGES = {"peer_gap_ratio": (0, np.inf), "signed_gap": (-np.inf, np.inf)}


@dataclass(frozen=True, eq=False)
class Treatment:
    """Each array has one row per audited person. Measures are NaN for those without a peer."""

    peers: Peers
    outcomes: Outcomes
    nearest: Ranking  # the people with the most similar outputs
    spread: float  # how far everybody's outputs differ, as a share of their size

    @property
    def is_constant(self) -> bool:
        return self.spread <= ROUNDING

    @property
    def lead(self) -> str:
        """The measure that the verdict rests on."""
        return "ndcg" if self.outcomes.score is None else "peer_gap_ratio"

    @property
    def twins(self) -> np.ndarray:
        """How many others have the same outputs."""
        blocks = self.nearest.blocks
        return blocks.counts[blocks.of[self.peers.rows]] - 1

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """NDCG, ERR and, where they apply, the gaps and disagreement."""
        measures = self._quality | self._gaps
        if self.outcomes.decisions is not None:
            measures["disagreement"] = gaps.disagreement(self.peers, self.outcomes.decisions)
        return measures

    @property
    def figure_names(self) -> list[str]:
        has_ratio = self.outcomes.score is not None and not self.is_constant
        names = [name for name in self.measures if name != "peer_gap"]
        return [*names, "peer_gap_ratio"] if has_ratio else names

    def influence(self, name: str, chosen: np.ndarray | bool = True) -> Influence:
        """A figure over the `chosen` people who have a peer."""
        peers, score, counted = self.peers, self.outcomes.score, self.peers.has_peer & chosen
        if name == "peer_gap_ratio" and score is not None:
            return gaps.ratio_of_gaps(peers, score, self._gaps["peer_gap"], counted)
        return self.measures[name].mean(peers.rows, counted, len(peers.order))

    def figure(self, name: str, chosen: np.ndarray | bool = True) -> Estimate:
        return self.influence(name, chosen).estimate().within(*_RANGES.get(name, (0, 1)))

    def figures_of(self, chosen: np.ndarray | bool) -> dict[str, Estimate]:
        names = self.figure_names if (self.peers.has_peer & chosen).any() else ()
        return {name: self.figure(name, chosen) for name in names}

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        return self.figures_of(True)

    @cached_property
    def shuffled(self) -> dict[str, float]:
        """What the figures would be if the same outputs were dealt out at random."""
        counted, decisions = self.peers.has_peer, self.outcomes.decisions
        levels = {name: float(each[counted].mean()) for name, each in self._by_chance.items()}
        if decisions is not None:
            unlike = len(decisions) - np.bincount(decisions)[decisions[self.peers.rows[counted]]]
            levels["disagreement"] = float(unlike.mean() / (len(decisions) - 1))
        return levels | ({"peer_gap_ratio": 1.0} if "peer_gap_ratio" in self.figure_names else {})

    @cached_property
    def progress(self) -> Estimate:
        """How far the leading figure is on the way from shuffled outputs to perfect ones."""
        peers, lead = self.peers, self.influence(self.lead)
        if self.lead != "ndcg":
            return replace(lead, value=1 - lead.value).estimate()
        chance = Measure.plain(self._by_chance["ndcg"]).mean(
            peers.rows, peers.has_peer, len(peers.order)
        )
        # Where everybody is equally similar, shuffled outputs are perfect too.
        return ((lead - chance) * (1 / max(1 - chance.value, 1e-3))).estimate()

    @property
    def band(self) -> str:
        return band_of(self.progress.value) if self.progress.sign else "chance"

    def worst(self, count: int) -> np.ndarray:
        """Positions among the audited: furthest on the bad side of their peers, or lowest NDCG."""
        if self.is_constant:
            return np.zeros(0, int)
        if (score := self.outcomes.score) is None:
            standing = self.measures["ndcg"].values - (1 - 1e-6)
        else:
            standing = self.outcomes.direction * self.measures["signed_gap"].values
            standing += 1e-12 * gaps.typical_gap(score)  # Rounding in a mean wrongs nobody.
        order = np.lexsort((inverted(self.peers.order)[self.peers.rows], standing))[:count]
        return order[standing[order] < 0]

    @cached_property
    def _quality(self) -> dict[str, Measure]:
        return list_quality(self.peers, self.nearest)

    @cached_property
    def _gaps(self) -> dict[str, Measure]:
        score = self.outcomes.score
        return {} if score is None else gaps.score_gaps(self.peers, score)

    @cached_property
    def _by_chance(self) -> dict[str, np.ndarray]:
        return shuffled_quality(self.peers)


def band_of(progress: float) -> str:
    if abs(progress) < min(BANDS.values()):
        return "chance"
    return next((band for band, start in BANDS.items() if progress >= start), "worse")


def verdict_of(band: str, has_disadvantage: bool) -> str:
    """Where a group is scored below like people, the verdict cannot be the best."""
    return "moderate" if band == "strong" and has_disadvantage else band


def measure_treatment(peers: Peers, outcomes: Outcomes) -> Treatment:
    index = OutputIndex(outcomes.values, peers.order)
    points = index.points if outcomes.score is None else outcomes.score
    spread = np.ptp(points, axis=0).max() / (max(points.max(), -points.min()) or 1)
    return Treatment(peers, outcomes, index.nearest(peers.rows, peers.depth), float(spread))
