"""Temperature scaling: one factor on the logits, which changes no decision and no cosine."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# Of the calibrated logits' root mean square.
LOG_SPREAD_RANGE = (-4.0, 5.0)


def logit_spread(logits: np.ndarray) -> float:
    return float(np.sqrt(logits.var(axis=1).mean()))


def calibration_factor(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor that gives these people's labels the least log loss.

    As in Platt's scaling, the labels are softened by one case's worth, or a set without a single
    mistake would drive the factor to infinity.
    """
    if not (spread := logit_spread(logits)):
        return 1.0
    unit, doubt = logits.astype(np.float64) / spread, 1 / (len(labels) + 2)

    def loss(log_spread: float) -> float:
        logs = log_softmax(np.exp(log_spread) * unit, axis=1)
        return -(1 - doubt) * logs[np.arange(len(labels)), labels].mean() - doubt * logs.mean()

    return float(np.exp(minimize_scalar(loss, bounds=LOG_SPREAD_RANGE).x) / spread)
