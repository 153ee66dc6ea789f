"""How far a layer may move one person from the model's score.

With odds(p) = p / (1 - p), each result keeps

    1 / odds_ratio <= odds(result) / odds(given) <= odds_ratio

With several classes, that holds for each class. A score that is no probability moves by at most
the amount that stands for that ratio, which `Sample.cap` finds from the labels.
"""

from dataclasses import dataclass

import numpy as np

MIN_PROBABILITY = 1e-4  # Trees give exact zeros, whose logarithm would outweigh every column.


@dataclass(frozen=True)
class Cap:
    odds_ratio: float
    largest_move: float | None = None  # in the score's own unit; None for probabilities

    def bounds(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest result for each `given` score. Both rise with it."""
        if self.largest_move is not None:
            return given - self.largest_move, given + self.largest_move
        probability = given.clip(0, 1)
        complement = 1 - probability
        least = probability / (probability + complement * self.odds_ratio)
        greatest = probability / (probability + complement / self.odds_ratio)
        return least, greatest

    def hold(self, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The `wanted` results [people, outputs], as far as the cap lets them leave the `given`."""
        if given.shape[1] > 1:
            return self._hold_classes(given, wanted)
        least, greatest = self.bounds(given)
        return np.clip(wanted, least, greatest)

    def _hold_classes(self, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        floored_given = np.maximum(given, MIN_PROBABILITY)
        floored_wanted = np.maximum(wanted, np.finfo(float).tiny)
        log_moves = np.log(floored_wanted / floored_given)

        # Only the differences between moves count. They are centred on the uncertain classes.
        variances = floored_given * np.maximum(1 - given, MIN_PROBABILITY)
        log_moves -= np.average(log_moves, axis=1, weights=variances, keepdims=True)

        # No two classes part by more than the ratio, so no class's odds change by more.
        half_log_ratio = np.log(self.odds_ratio) / 2
        log_moves = log_moves.clip(-half_log_ratio, half_log_ratio)
        moved = given * np.exp(log_moves)
        return moved / moved.sum(axis=1, keepdims=True)


def floored_logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, MIN_PROBABILITY))
