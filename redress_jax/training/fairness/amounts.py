"""Fair regression: peers should get like amounts."""

import numpy as np

from redress_jax.training.fairness.parts import Algorithm, Reference, Selection
from redress_jax.training.scope import make_judge
from redress_jax.training.settings import Setup
from redress_jax.training.task import usual_weight_decay
from redress_jax.training.tasks.regression import SquaredError
from redress_jax.training.terms import PlusTerm


def close_amount_gaps(setup: Setup, vanilla: Reference) -> Algorithm:
    """Lower the peer-gap ratio of the amounts."""
    loss = setup.task.loss()
    if vanilla.has_peaked:  # More epochs on the labels would only overfit them.
        everybody = np.arange(len(vanilla.outputs))
        loss = SquaredError.of(everybody, vanilla.outputs[:, 0])
    term = PlusTerm(setup.scope, setup.metric)
    return Algorithm(term, [loss], weight_decay=usual_weight_decay(setup.task))


def select_by_peer_gap(setup: Setup, vanilla: Reference) -> Selection:
    judge = make_judge(setup.judged, setup.task.parts["validation"], is_score=True)
    return Selection("peer-gap ratio", judge)
