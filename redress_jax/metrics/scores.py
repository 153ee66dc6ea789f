"""The columns of a model's outputs that can move freely: of two probabilities, only one."""

import numpy as np

# Outputs that differ by less than this share of their size differ only by float64's rounding.
FLOAT64_ROUNDING = 1e-14


def scores_of(outputs: np.ndarray, score_column: int = -1) -> np.ndarray:
    """Of two probabilities, the one that is the score. Any other outputs stay as they are."""
    return outputs[:, [score_column]] if outputs.shape[1] == 2 else outputs


def outputs_of(scores: np.ndarray, width: int, score_column: int = -1) -> np.ndarray:
    """The inverse of `scores_of`, for outputs of `width` columns."""
    if width != 2:
        return scores
    if score_column == 0:
        return np.hstack([scores, 1 - scores])
    return np.hstack([1 - scores, scores])
