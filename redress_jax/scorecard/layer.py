"""The fair layer as it is stored and applied: a scorecard that is kept near another model.

    result = cap.hold(given, card.results(card.totals(values) + score(given)))

The model's given score earns points too. The card's result is then held within a cap around that
score. Both rise with the score and with the points, so the layer reverses nothing that they do not.
"""

from dataclasses import dataclass

import numpy as np

from redress_jax.scorecard.cap import Cap, floored_logs
from redress_jax.scorecard.card import Curve, Scorecard, decisions_at
from redress_jax.scorecard.drift import Drift, ScoreProfile, Shares, parted_shares


@dataclass(frozen=True, eq=False)
class Usual:
    """How the given scores went with the columns in fitting. Batches and reasons need it."""

    profile: ScoreProfile
    expected: tuple[np.ndarray, ...]  # [knots, outputs]: each column's part in the normal score
    trends: np.ndarray  # [columns, outputs]: how a column's points grow with the normal score
    thresholds: np.ndarray  # at which the layer keeps the model's share of people
    shares: np.ndarray  # of the people who got each decision


@dataclass(frozen=True, eq=False)
class Layer:
    """Its methods take scores [people, outputs], which is what `scores_of` gives."""

    card: Scorecard
    score: Curve  # from the given score, or with several classes its logarithm, to points
    cap: Cap | None  # None in model format 3, which had no bound
    usual: Usual | None = None  # None only during the search for a layer

    def totals(self, given: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.card.totals(values) + self.score_points(given)

    def score_points(self, given: np.ndarray) -> np.ndarray:
        if given.shape[1] == 1:
            return self.score.at(given)
        return self.score.at(floored_logs(given))

    def results(self, given: np.ndarray, totals: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
        """The new scores. Those whom `is_kept` marks keep the given ones."""
        wanted = self.card.results(totals)
        if self.card.result is not None:
            # Whoever lies beyond the known scores keeps that lead, or extreme amounts would be cut.
            nearest_known = np.clip(given, self.score.x[0], self.score.x[-1])
            wanted = wanted + (given - nearest_known)
        if self.cap is not None:
            wanted = self.cap.hold(given, wanted)
        return np.where(is_kept[:, None], given, wanted)

    def examine(self, given: np.ndarray, values: np.ndarray) -> tuple[Drift, Shares | None]:
        """What is amiss with a batch, and any decision in which the layer leaves the model."""
        usual = self.usual
        assert usual is not None
        columns = self.card.columns
        no_base = np.zeros_like(self.card.base)
        expectation = Scorecard(columns, usual.expected, base=no_base, result=None)
        expected = expectation.totals(values)
        lowest = [column.knots[0] for column in columns]
        highest = [column.knots[-1] for column in columns]
        is_extreme = np.any((values < lowest) | (values > highest), axis=1)
        drift = usual.profile.drift(given, expected, is_extreme)
        if self.cap is None:  # Format 3 stored no shares.
            return drift, None

        totals = self.totals(given, values)
        nobody = np.zeros(len(given), bool)
        results = self.results(given, totals, is_kept=nobody)
        before = decisions_at(usual.thresholds, given)
        after = decisions_at(usual.thresholds, results)
        usual_shares = usual.profile.usual_shares(expected, usual.shares)
        return drift, parted_shares(before, after, usual_shares)
