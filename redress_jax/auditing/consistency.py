"""Whether one set of outputs treats each audited person like that person's peers.

`Consistency` has each person's values, their means with intervals, and what shuffled outputs would
reach. The verdict is the band in which the leading figure lies, between shuffled and perfect.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from redress_jax.metrics import gaps
from redress_jax.metrics.influence import Influence, PerPerson
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.ranking import ranking_quality, shuffled_quality
from redress_jax.metrics.scales import ScaleProbe
from redress_jax.metrics.scores import FLOAT64_ROUNDING
from redress_jax.peers.outputs import OutputIndex, nearest_lists
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import Ranking, inverse_permutation

# Where each verdict begins, on the way from shuffled outputs (0) to perfect ones (1).
BANDS = {"strong": 0.6, "moderate": 0.25, "weak": 0.05}
RATIOS = ("peer_gap_ratio", "disagreement_ratio")  # Of these leading figures, lower is fairer.
# The figures whose level under shuffled outputs is known without shuffling.
_BY_CHANCE = {"peer_gap_ratio": 1.0, "disagreement_ratio": 1.0, "overlap_gain": 0.0}
# An interval is clipped to the values that its figure can take. The other figures are shares.
_RANGES = {
    "peer_gap_ratio": (0, np.inf),
    "disagreement_ratio": (0, np.inf),
    "signed_gap": (-np.inf, np.inf),
    "overlap_gain": (-1, 1),
}


@dataclass(frozen=True, eq=False)
class Consistency:
    """The individual fairness of some predictions. Each figure is computed when first needed."""

    peers: Peers
    predictions: Predictions
    nearest: Ranking  # the people with the most similar outputs
    spread: float  # how far everybody's outputs differ, as a share of their size
    probe: ScaleProbe | None = None  # if the oracle took its scales from these people

    @property
    def is_constant(self) -> bool:
        return self.spread <= FLOAT64_ROUNDING

    @property
    def lead(self) -> str:
        """The name of the leading figure, on which the verdict rests."""
        usual = "ndcg" if self.predictions.score is None else "peer_gap_ratio"
        return self.predictions.lead or usual

    @cached_property
    def by_person(self) -> dict[str, PerPerson]:
        """NDCG, ERR and, where they apply, the gaps and disagreement."""
        peers = self.peers
        probe = self.probe
        found = ranking_quality(peers, self.nearest, probe)
        score = self.predictions.score
        if score is not None:
            found["signed_gap"] = gaps.signed_gap_by_person(peers, score, probe)
            found["peer_gap"] = self._peer_gaps
        decisions = self.predictions.decisions
        if decisions is not None:
            found["disagreement"] = gaps.disagreement_by_person(peers, decisions, probe)
        return found

    @property
    def figure_names(self) -> list[str]:
        """The figures that these outputs have. The peer gap counts only as part of its ratio."""
        names = [name for name in self.by_person if name != "peer_gap"]
        if self.predictions.score is not None and not self.is_constant:
            names.append("peer_gap_ratio")
        if self.predictions.lead:
            names.append(self.predictions.lead)
        return names

    def influence(self, name: str, chosen: np.ndarray | bool = True) -> Influence:
        """A figure over those of the `chosen` audited people who have a peer."""
        score = self.predictions.score
        decisions = self.predictions.decisions
        counted = self.peers.has_peer & chosen
        if name == "peer_gap_ratio" and score is not None:
            return gaps.peer_gap_ratio_influence(self.peers, score, self._peer_gaps, counted)
        if name == "disagreement_ratio" and decisions is not None:
            of_peers = self.by_person["disagreement"]
            return gaps.disagreement_ratio_influence(self.peers, decisions, of_peers, counted)
        by_person = self._overlap_gains if name == "overlap_gain" else self.by_person[name]
        return by_person.mean(self.peers, counted)

    def figure(self, name: str, chosen: np.ndarray | bool = True) -> Estimate:
        """The same figure as a value with its interval."""
        low, high = _RANGES.get(name, (0, 1))
        return self.influence(name, chosen).estimate().clipped(low, high)

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        return {name: self.figure(name) for name in self.figure_names}

    def change_from(self, before: "Consistency", name: str) -> Estimate:
        """A figure minus that `before`, paired by person. Both must have the same peers."""
        difference = self.influence(name) - before.influence(name)
        return difference.estimate()

    @cached_property
    def shuffled(self) -> dict[str, float]:
        """What the figures would be if the same outputs were dealt out at random."""
        counted = self.peers.has_peer
        decisions = self.predictions.decisions
        levels = {}
        for name, values in self._shuffled.items():
            levels[name] = float(values[counted].mean())
        if decisions is not None:
            own = decisions[self.peers.rows[counted]]
            decided_otherwise = len(decisions) - np.bincount(decisions)[own]
            levels["disagreement"] = float(decided_otherwise.mean() / (len(decisions) - 1))
        for name, level in _BY_CHANCE.items():
            if name in self.figure_names:
                levels[name] = level
        return levels

    @cached_property
    def progress(self) -> Estimate:
        """How far the leading figure is on the way from shuffled outputs to perfect ones."""
        peers = self.peers
        lead = self.influence(self.lead)
        if self.lead in RATIOS:
            return replace(lead, value=1 - lead.value).estimate()
        if self.lead == "overlap_gain":
            return lead.estimate()
        shuffled = PerPerson.independent(self._shuffled["ndcg"]).mean(peers, peers.has_peer)
        # Where everybody is equally similar, shuffled outputs are perfect, so this could be 0 / 0.
        way_to_perfect = max(1 - shuffled.value, 1e-3)
        progress = (lead - shuffled) * (1 / way_to_perfect)
        return progress.estimate()

    @property
    def band(self) -> str:
        """The verdict on peers alone. It is "chance" if the interval holds the shuffled level."""
        return band_of(self.progress.value) if self.progress.sign else "chance"

    @cached_property
    def cases(self) -> np.ndarray:
        """Places of those who are refused what most of their peers get, the worst first.

        If the favourable end is not known, it is everybody whom most of their peers differ from.
        """
        is_favoured = self.predictions.is_favoured
        behind = self.furthest_behind
        if is_favoured is None:
            return behind[:0]
        # Rounding keeps a share of exactly one half from counting as most.
        shares = self.by_person["disagreement"].values[behind].round(9)
        is_case = shares > 0.5
        if self.predictions.favourable:
            is_case &= ~is_favoured[self.peers.rows[behind]]
        most_outvoted_first = np.argsort(-shares[is_case], kind="stable")
        return behind[is_case][most_outvoted_first]

    @cached_property
    def furthest_behind(self) -> np.ndarray:
        """Places of those who stand behind their peers or are outvoted by them, the worst first."""
        if self.is_constant:
            return np.zeros(0, int)
        rows = self.peers.rows
        standing = self._standing()
        is_listed = standing < 0
        is_favoured = self.predictions.is_favoured
        if is_favoured is not None:
            is_outvoted = self.by_person["disagreement"].values > 0.5
            is_listed |= is_outvoted & ~is_favoured[rows]
        tie_breaker = inverse_permutation(self.peers.order)[rows]
        worst_first = np.lexsort((tie_breaker, standing))
        return worst_first[is_listed[worst_first]]

    def _standing(self) -> np.ndarray:
        """Below 0 for whoever is behind their peers. The margins keep rounding from doing that."""
        score = self.predictions.score
        if score is None:
            return self.by_person["ndcg"].values - (1 - 1e-6)
        advantage = self.predictions.direction * self.by_person["signed_gap"].values
        if not self.predictions.favourable:  # A gap in either direction could be the bad one.
            advantage = -np.abs(advantage)
        return advantage + 1e-12 * gaps.typical_gap(score)

    @cached_property
    def _peer_gaps(self) -> PerPerson:
        assert self.predictions.score is not None
        return gaps.peer_gap_by_person(self.peers, self.predictions.score, self.probe)

    @cached_property
    def _overlap_gains(self) -> PerPerson:
        outputs = self.predictions
        if outputs.kind == "lists":
            offered = outputs.values.astype(int)
        else:
            embeddings = outputs.values.astype(np.float32)
            offered = gaps.offers_around(self.peers, embeddings, outputs.known, self.probe)
        return gaps.overlap_gain_by_person(self.peers, offered, self.probe)

    @cached_property
    def _shuffled(self) -> dict[str, np.ndarray]:
        return shuffled_quality(self.peers)


def measure_consistency(
    peers: Peers, predictions: Predictions, probe: ScaleProbe | None = None
) -> Consistency:
    """Find who has the nearest outputs, from which the figures follow when they are needed."""
    if predictions.kind == "lists":
        offered = np.sort(predictions.values.astype(int), axis=1)
        spread = float((offered != offered[0]).any())
        return Consistency(peers, predictions, nearest_lists(offered, peers), spread, probe)
    index = OutputIndex(predictions.values, peers.order)
    points = index.points if predictions.score is None else predictions.score
    size = max(points.max(), -points.min()) or 1
    spread = np.ptp(points, axis=0).max() / size
    nearest = index.nearest(peers.rows, peers.depth)
    return Consistency(peers, predictions, nearest, float(spread), probe)


def band_of(progress: float) -> str:
    """The verdict for so much progress from shuffled outputs (0) to perfect ones (1)."""
    for band, start in BANDS.items():
        if progress >= start:
            return band
    return "chance" if abs(progress) < BANDS["weak"] else "worse"
