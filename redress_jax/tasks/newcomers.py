"""Labelled people whom a layer does not store, and who stand for its newcomers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from redress_jax.analysis.gaps import typical_gap
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import SMALLEST_PROBABILITY
from redress_jax.checks import check_choice
from redress_jax.fit.utility import Utility, auc, class_auc, log_likelihood, r2
from redress_jax.models.layer import free_columns

HELD_OUT_SHARE, MOST_HELD_OUT = 0.3, 20_000
LOG_LOSS_SHARE_PER_POINT, LEAST_SPREAD = 0.1, 2 / 3


def choose_measure(outcomes: Outcomes, wanted: str | None) -> str:
    """The utility of these outputs: `wanted`, if they allow it."""
    allowed = ["auc", "accuracy"] if outcomes.score is not None else ["accuracy", "auc"]
    allowed = (
        allowed[: 1 + (outcomes.decisions is not None)] + ["log-loss"] * outcomes.is_probability
    )
    allowed = ["r2"] if outcomes.is_amount else allowed
    return check_choice("utility", wanted or allowed[0], allowed)


def hold_out(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows that will hold the budget, with some of each stratum. -1 marks the unlabelled."""
    share = min(HELD_OUT_SHARE * len(strata), MOST_HELD_OUT) / np.count_nonzero(strata >= 0)
    members = (np.flatnonzero(strata == code) for code in np.unique(strata[strata >= 0]))
    drawn = [rng.permutation(rows)[: max(1, round(share * len(rows)))] for rows in members]
    return np.sort(np.concatenate(drawn))


@dataclass(frozen=True, eq=False)
class Newcomers:
    outcomes: Outcomes  # before the layer
    truth: np.ndarray  # their right decisions, or their amounts
    measure: str
    lists: np.ndarray  # their peers among each other; -1 for none
    weights: np.ndarray | None = None

    def utility(self, values: np.ndarray) -> Utility:
        outcomes = replace(self.outcomes, values=values)
        if self.measure == "r2":
            return r2(values[:, 0], self.truth, self.weights)
        if self.measure == "accuracy":
            return Utility.mean_of(self.truth == outcomes.decisions, self.weights)
        if self.measure == "log-loss":
            return self.log_likelihood(values)
        if outcomes.score is None:
            return class_auc(_logarithms(values), self.truth, self.weights)
        return auc(outcomes.score, self.truth == 1, self.weights)

    def guard(self, max_utility_drop: float) -> Callable[[np.ndarray], bool]:
        """Against squashing the outputs together, which keeps their order and so their AUC."""
        given = self.outcomes.values
        if self.measure in ("r2", "log-loss"):
            return lambda values: True
        if not self.outcomes.is_probability:
            least = LEAST_SPREAD * typical_gap(given[:, 0])
            return lambda values: typical_gap(values[:, 0]) >= least
        # The yardstick is the best so far, since a few mistaken certainties inflate the first.
        losses, first = [-self.log_likelihood(given).value], self.utility(given).value

        def keeps_log_loss(values: np.ndarray) -> bool:
            losses.append(-self.log_likelihood(values).value)
            # Past the budget, say what a budget that reached this far would allow.
            points = max(max_utility_drop, 100 * (first - self.utility(values).value))
            return losses[-1] <= min(losses) * (1 + LOG_LOSS_SHARE_PER_POINT * points)

        return keeps_log_loss

    def figures(self, values: np.ndarray) -> tuple[float, float]:
        """Utility and fairness, of which higher is better."""
        return self.utility(values).value, -self.gap_ratio(values)

    def log_likelihood(self, values: np.ndarray) -> Utility:
        if (score := replace(self.outcomes, values=values).score) is not None:
            values = np.column_stack([1 - score, score])
        return log_likelihood(_logarithms(values), self.truth, self.weights)

    def gap_ratio(self, values: np.ndarray) -> float:
        """The peer-gap ratio. For several classes, gaps are summed over their probabilities."""
        scores, is_peer = free_columns(values), self.lists >= 0
        gaps = np.abs(scores[:, None] - scores[self.lists]).sum(axis=2)
        to_anybody = sum(map(typical_gap, scores.T))
        return float(gaps[is_peer].mean() / to_anybody) if to_anybody and is_peer.any() else 1.0


def _logarithms(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
