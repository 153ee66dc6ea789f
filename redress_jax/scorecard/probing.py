"""Which columns a model uses, and which way its outputs go with each.

A model that can be called is probed: some people are given other people's values in one column.
For each knot of the column, the *donor* is whoever has the nearest value, so the model sees only
values that really occur. The mean change from one knot to the next is that piece's step.
"""

from collections.abc import Callable, Sequence

import numpy as np

from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.pieces import Effect, category_order, in_order

Probe = Callable[[np.ndarray, str, np.ndarray], np.ndarray]
"""From people, a column's name and a donor for each: their outputs with the donor's value."""

PROBED_PEOPLE = 200  # It bounds the time, since the model scores each of them at every knot.
ROUNDING = 1e-6  # Outputs that move by less than this share of their spread have not moved.
# A piece of a column has a direction if its net effect is at least this share of its whole effect,
# which is to say that three quarters of the movement go one way.
AGREEMENT = 0.5


def probe_columns(
    probe: Probe,
    columns: Sequence[Column],
    values: np.ndarray,
    link: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> list[Effect]:
    """The effect of each column that moves the outputs, on the scale that `link` gives them."""
    people = rng.permutation(len(values))[:PROBED_PEOPLE]
    effects = []
    for column, column_values in zip(columns, values.T, strict=True):
        donors = [np.nanargmin(np.abs(column_values - knot)) for knot in column.knots]
        each_person = np.tile(people, len(donors))
        each_donor = np.repeat(donors, len(people))
        outputs = probe(each_person, column.name, each_donor)

        by_knot = (len(donors), len(people), -1)
        largest_move = np.ptp(outputs.reshape(by_knot), axis=0).max()
        spread = np.ptp(outputs, axis=0).max()
        if largest_move > ROUNDING * spread:
            at_knots = link(outputs).reshape(by_knot)
            effects.append(_effect(column, at_knots))
    return effects


def _effect(column: Column, at_knots: np.ndarray) -> Effect:
    """From the probed outputs `at_knots` [knots, people, outputs]."""
    if column.categories:
        order = category_order(at_knots.mean(axis=1))
        column = in_order(column, order)
        at_knots = at_knots[order]
    changes = np.diff(at_knots, axis=0)
    mean_changes = changes.mean(axis=1)
    net_effects = np.linalg.norm(mean_changes, axis=1)
    whole_effects = np.linalg.norm(changes, axis=2).mean(axis=1)
    has_direction = net_effects > AGREEMENT * whole_effects + ROUNDING
    steps = np.where(has_direction[:, None], mean_changes, 0)
    return Effect(column, steps)
