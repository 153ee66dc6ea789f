"""Which columns a model uses, and which way its outputs go with each.

A model that can be called is probed: some people are given other people's values in one column.
"""

from collections.abc import Callable, Sequence

import numpy as np

from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.pieces import Effect, category_order, in_order

Probe = Callable[[np.ndarray, str, np.ndarray], np.ndarray]
"""From people, a column's name and a donor for each: their outputs with the donor's value."""

PROBED_PEOPLE = 200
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
    for column, own in zip(columns, values.T, strict=True):
        donors = np.array([np.nanargmin(np.abs(own - knot)) for knot in column.knots])
        outputs = probe(np.tile(people, len(donors)), column.name, np.repeat(donors, len(people)))
        at_knots = outputs.reshape(len(donors), len(people), -1)
        if np.ptp(at_knots, axis=0).max() > ROUNDING * np.ptp(outputs, axis=0).max():
            effects.append(_effect(column, link(outputs).reshape(len(donors), len(people), -1)))
    return effects


def _effect(column: Column, at_knots: np.ndarray) -> Effect:
    if column.categories:
        order = category_order(at_knots.mean(axis=1))
        column = in_order(column, order)
        at_knots = at_knots[order]
    changes = np.diff(at_knots, axis=0)
    net = changes.mean(axis=1)
    whole = np.linalg.norm(changes, axis=2).mean(axis=1)
    has_direction = np.linalg.norm(net, axis=1) > AGREEMENT * whole + ROUNDING
    return Effect(column, np.where(has_direction[:, None], net, 0))
