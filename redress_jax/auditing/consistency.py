"""Whether one set of outputs treats each audited person like that person's peers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from redress_jax.metrics import gaps
from redress_jax.metrics.influence import Influence, PerPerson
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.ranking import ranking_quality, shuffled_quality
from redress_jax.metrics.scales import ScaleProbe
from redress_jax.peers.outputs import OutputIndex, nearest_lists
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import Ranking, inverse_permutation

# Outputs that differ by less than this share of their size differ only by float64's rounding.
ROUNDING = 1e-14
# Where each verdict begins, on the way from shuffled outputs (0) to perfect ones (1).
BANDS = {"strong": 0.6, "moderate": 0.25, "weak": 0.05}
RATIOS = ("peer_gap_ratio", "disagreement_ratio")  # Of these leading figures, lower is fairer.
_BY_CHANCE = {**dict.fromkeys(RATIOS, 1.0), "overlap_gain": 0.0}
_RANGES = {
    **dict.fromkeys(RATIOS, (0, np.inf)),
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
        return self.spread <= ROUNDING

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
        names = [name for name in self.by_person if name != "peer_gap"]
        has_ratio = self.predictions.score is not None and not self.is_constant
        return [*names, *["peer_gap_ratio"] * has_ratio, *filter(None, [self.predictions.lead])]

    def influence(self, name: str, chosen: np.ndarray | bool = True) -> Influence:
        """A figure over those of the `chosen` audited people who have a peer."""
        score = self.predictions.score
        counted = self.peers.has_peer & chosen
        if name == "peer_gap_ratio" and score is not None:
            return gaps.peer_gap_ratio_influence(self.peers, score, self._peer_gaps, counted)
        if name == "disagreement_ratio" and (decisions := self.predictions.decisions) is not None:
            of_peers = self.by_person["disagreement"]
            return gaps.disagreement_ratio_influence(self.peers, decisions, of_peers, counted)
        by_person = self._overlap_gains if name == "overlap_gain" else self.by_person[name]
        return by_person.mean(self.peers, counted)

    def figure(self, name: str, chosen: np.ndarray | bool = True) -> Estimate:
        return self.influence(name, chosen).estimate().clipped(*_RANGES.get(name, (0, 1)))

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        return {name: self.figure(name) for name in self.figure_names}

    def change_from(self, before: "Consistency", name: str) -> Estimate:
        """A figure minus that `before`, paired by person. Both must have the same peers."""
        return (self.influence(name) - before.influence(name)).estimate()

    @cached_property
    def shuffled(self) -> dict[str, float]:
        """What the figures would be if the same outputs were dealt out at random."""
        counted = self.peers.has_peer
        decisions = self.predictions.decisions
        levels = {name: float(each[counted].mean()) for name, each in self._shuffled.items()}
        if decisions is not None:
            unlike = len(decisions) - np.bincount(decisions)[decisions[self.peers.rows[counted]]]
            levels["disagreement"] = float(unlike.mean() / (len(decisions) - 1))
        return levels | {name: _BY_CHANCE[name] for name in _BY_CHANCE if name in self.figure_names}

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
        return ((lead - shuffled) * (1 / max(1 - shuffled.value, 1e-3))).estimate()

    @property
    def band(self) -> str:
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
        shares = self.by_person["disagreement"].values[behind].round(9)
        is_case = shares > 0.5
        if self.predictions.favourable:
            is_case &= ~is_favoured[self.peers.rows[behind]]
        return behind[is_case][np.argsort(-shares[is_case], kind="stable")]

    @cached_property
    def furthest_behind(self) -> np.ndarray:
        """By the signed gap or NDCG. Anybody who is decided against most peers is among them."""
        if self.is_constant:
            return np.zeros(0, int)
        # People are listed if their standing is below 0. The margins keep rounding from doing that.
        score = self.predictions.score
        if score is None:
            standing = self.by_person["ndcg"].values - (1 - 1e-6)
        else:
            standing = self.predictions.direction * self.by_person["signed_gap"].values
            standing = standing if self.predictions.favourable else -np.abs(standing)
            standing += 1e-12 * gaps.typical_gap(score)
        is_listed = standing < 0
        is_favoured = self.predictions.is_favoured
        if is_favoured is not None:
            is_outvoted = self.by_person["disagreement"].values > 0.5
            is_listed |= is_outvoted & ~is_favoured[self.peers.rows]
        order = np.lexsort((inverse_permutation(self.peers.order)[self.peers.rows], standing))
        return order[is_listed[order]]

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
    if predictions.kind == "lists":
        offered = np.sort(predictions.values.astype(int), axis=1)
        spread = float((offered != offered[0]).any())
        return Consistency(peers, predictions, nearest_lists(offered, peers), spread, probe)
    index = OutputIndex(predictions.values, peers.order)
    points = index.points if predictions.score is None else predictions.score
    spread = np.ptp(points, axis=0).max() / (max(points.max(), -points.min()) or 1)
    nearest = index.nearest(peers.rows, peers.depth)
    return Consistency(peers, predictions, nearest, float(spread), probe)


def band_of(progress: float) -> str:
    if abs(progress) < min(BANDS.values()):
        return "chance"
    return next((band for band, start in BANDS.items() if progress >= start), "worse")
