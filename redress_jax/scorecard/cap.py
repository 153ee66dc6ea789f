"""How far a layer may move one person from the model's score.

Nobody's odds change by more than a ratio. A score that is no probability moves by at most the
amount that stands for that ratio.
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
        given = given.clip(0, 1)
        least = given / (given + (1 - given) * self.odds_ratio)
        greatest = given / (given + (1 - given) / self.odds_ratio)
        return least, greatest

    def hold(self, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The `wanted` results [people, outputs], as far as the cap lets them leave the `given`."""
        if given.shape[1] == 1:
            return np.clip(wanted, *self.bounds(given))
        floored = np.maximum(given, MIN_PROBABILITY)
        moves = np.log(np.maximum(wanted, np.finfo(float).tiny) / floored)
        # Only the differences between moves count. They are centred on the classes in doubt.
        doubt = floored * np.maximum(1 - given, MIN_PROBABILITY)
        moves -= np.average(moves, axis=1, weights=doubt, keepdims=True)
        # No two classes part by more than the ratio, so no class's odds change by more.
        half = np.log(self.odds_ratio) / 2
        moved = given * np.exp(moves.clip(-half, half))
        return moved / moved.sum(axis=1, keepdims=True)


def floored_logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, MIN_PROBABILITY))
