"""A stored model decides as the audit of its scores did."""

import numpy as np

from redress_jax.api.models.model import Decision
from redress_jax.metrics.predictions import Predictions


def test_a_score_at_the_threshold_gets_the_high_decision():
    scores = np.array([[0.2], [0.4], [0.6]])
    audited = Predictions(scores, "score", threshold=0.4)
    decided = Decision.of(audited, ("no", "yes")).columns(scores)
    assert audited.decisions.tolist() == [0, 1, 1]
    assert decided["prediction"].tolist() == ["no", "yes", "yes"]
