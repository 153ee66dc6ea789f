"""What fair training needs for a task: an algorithm, and a way to pick its result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from redress_jax.training.budget import Bound
from redress_jax.training.scope import Judge
from redress_jax.training.step import Loss

Search = Callable[[Any, Callable[[Any, float], bool]], None]
"""Takes vanilla's parameters, and a function that tries others and says if they fit the budget."""


class Reference(NamedTuple):
    """The vanilla model, which the fair epochs go on from."""

    params: Any
    outputs: np.ndarray
    has_peaked: bool  # whether it had stopped improving before its epochs ran out


class Algorithm(NamedTuple):
    """The fair epochs minimise `loss + gamma * term`."""

    term: Loss
    # One attempt each. A later one is made only if those before it found nothing fairer.
    losses: Sequence[Loss]
    initial_gamma: float = 0.1
    weight_decay: float = 0.0
    search: Search | None = None  # It takes the place of the epochs.


class Selection(NamedTuple):
    """Of the checkpoints that keep to the budget and the bounds, the judge's best is picked."""

    figure: str  # the name of what `judge` measures, with {metric} for NDCG or ERR
    judge: Judge
    make_bounds: Callable[[], Sequence[Bound]] = tuple  # Vanilla alone needs none.
