"""Similarity between a model's outputs.

A space offers it in three forms. `closeness_to` is for the search: it sorts like the similarity,
but rounds to fewer ties in float32. `pairs` and `block` give the similarity itself, with
gradients.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jraph
from jax import Array, lax
from jax.typing import ArrayLike

from redress_jax.core.arrays import FUSED_COLUMNS, Scorer, as_float, full_dot, zeros_for_loop
from redress_jax.core.graphs import nodes_of
from redress_jax.errors import InputError

SLACK = 1 + 2e-5  # covers the relative rounding of a squared distance, and of `_plane_angles`


def similarity_matrix(
    outputs: ArrayLike | jraph.GraphsTuple, output_similarity: str = "cosine"
) -> Array:
    """The similarity ŝ of every node's output to every other's, as the losses define it.

        "cosine":     ŝ_ij = (cos(y_i, y_j) + 1) / 2, where a zero vector has cosine 0
        "euclidean":  ŝ_ij = 1 / (1 + |y_i - y_j|)

    The losses and metrics never build this matrix. It is for losses of your own, on small graphs.

    Args:
      outputs: [n, d], or a graph with such nodes; [n] is allowed under Euclidean similarity. A
        NaN or infinity in a row makes its row and its column NaN.
      output_similarity: "cosine" or "euclidean". It is static under jit.

    Returns:
      [n, n], with values in [0, 1] up to rounding. Its gradient is finite at equal and zero rows.

    >>> similarity_matrix([[1, 0], [0, 2], [-3, 0]]).tolist()
    [[1.0, 0.5, 0.0], [0.5, 1.0, 0.5], [0.0, 0.5, 1.0]]
    """
    points = as_outputs(outputs)
    is_finite = jnp.isfinite(points).all(axis=1, keepdims=True)
    space = output_space(jnp.where(is_finite, points, 0), output_similarity)
    everyone = jnp.arange(len(points))
    return jnp.where(is_finite & is_finite.T, space.block(everyone, everyone), jnp.nan)


def as_outputs(outputs: ArrayLike | jraph.GraphsTuple) -> Array:
    """A user's outputs as floats [n, d]."""
    nodes = nodes_of("outputs", outputs)
    if isinstance(nodes, dict):
        raise InputError(f"`outputs` must be one array, not a dict. Pass one of {list(nodes)}.")
    points = as_float(nodes)
    if points.ndim not in (1, 2) or points.shape[1:] == (0,):
        raise InputError(
            f"`outputs` must be [n, d] or [n], but has shape {points.shape}. "
            "For a stack of graphs, use `jax.vmap`."
        )
    return points if points.ndim == 2 else points[:, None]


def unit_rows(vectors: Array) -> Array:
    """Rows scaled to length 1, whatever their scale. A zero row stays zero, with no gradient."""
    largest = lax.stop_gradient(jnp.abs(vectors).max(axis=1, keepdims=True))
    is_zero = largest == 0
    scaled = jnp.where(is_zero, 1, vectors / jnp.where(is_zero, 1, largest))
    return jnp.where(is_zero, 0, scaled / jnp.linalg.norm(scaled, axis=1, keepdims=True))


def cosine_rounding(width: int) -> float:
    """The most by which float32 can blur a squared distance that is read from unit rows' cosine."""
    return (8 * width + 16) * 2.0**-24


def _squared_distances(left: Array, right: Array) -> Array:
    """[b, c] squared distances, from differences: the usual expansion cancels for close points."""

    def add_columns(total: Array, parts: tuple[Array, Array]) -> tuple[Array, None]:
        for ours, theirs in zip(*parts, strict=True):
            total += jnp.square(ours[:, None] - theirs[None, :])
        return total, None

    total = zeros_for_loop((len(left), len(right)), left.dtype, left, right)
    step = FUSED_COLUMNS
    if left.shape[1] <= step:
        return add_columns(total, (left.T, right.T))[0]
    ours, theirs = (
        jnp.pad(side.T, ((0, -side.shape[1] % step), (0, 0))).reshape(-1, step, len(side))
        for side in (left, right)
    )
    return lax.scan(add_columns, total, (ours, theirs))[0]


def _power_of_two(magnitude: Array) -> Array:
    """A scale near `magnitude` that divides exactly, so that what was equal stays equal."""
    _, exponent = jnp.frexp(lax.stop_gradient(magnitude))
    return jnp.ldexp(jnp.ones_like(magnitude), jnp.clip(exponent, -120, 120))


def _plane_angles(left: Array, right: Array) -> Array:
    """[b, c] numbers from 0 to 2 that grow with the angle between vectors in a plane.

    Two-class outputs lie so densely on a circle that near neighbours' cosines all round to 1.
    The cross product still tells them apart.
    """
    left, right = (v / _power_of_two(jnp.abs(v).max(axis=1, keepdims=True)) for v in (left, right))
    a, b = left.T[:, :, None]
    c, d = right.T[:, None, :]
    dot = a * c + b * d
    cross = jnp.abs(a * d - b * c)
    total = jnp.abs(dot) + cross
    turn = jnp.where(total == 0, 1, cross / total)
    # Dropping the bits that hold only rounding noise lets equal angles tie.
    info = jnp.finfo(turn.dtype)
    return lax.reduce_precision(jnp.where(dot < 0, 2 - turn, turn), info.nexp, info.nmant - 3)


class CosineSpace(NamedTuple):
    """(cos + 1) / 2."""

    points: Array  # [n, d], of unit length or zero
    outputs: Array  # [n, d], as given

    def closeness_to(self, cols: Array) -> Scorer:
        if self.points.shape[1] > 2:
            others = self.points[cols]
            return lambda rows: full_dot(self.points[rows], others)
        others = self.outputs[cols]
        return lambda rows: -_plane_angles(self.outputs[rows], others)

    def factors(self) -> tuple[Array, Array]:
        """Two matrices, whose rows' products sort like the similarity."""
        return self.points, self.points

    def reach(self, rows: Array, others: Array) -> Array:
        """For each of `rows`, a squared distance beyond which no point is as close as `others`."""
        cosines = (self.points[rows] * self.points[others]).sum(axis=1)
        return (2 - 2 * cosines) * SLACK + cosine_rounding(self.points.shape[1])

    def pairs(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to their own `cols` [b, k]."""
        ours = self.points[rows]
        theirs = self.points[cols]
        return (jnp.einsum("bd,bkd->bk", ours, theirs, precision="highest") + 1) / 2

    def block(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to all `cols` [c]."""
        return (full_dot(self.points[rows], self.points[cols]) + 1) / 2


class EuclideanSpace(NamedTuple):
    """1 / (1 + distance)."""

    points: Array  # [n, d], divided by `scale` so that squares neither overflow nor vanish
    scale: Array

    def closeness_to(self, cols: Array) -> Scorer:
        others = self.points[cols]
        if self.points.shape[1] == 1:
            return lambda rows: -jnp.abs(self.points[rows] - others.T)
        return lambda rows: -_squared_distances(self.points[rows], others)

    def factors(self) -> tuple[Array, Array]:
        centred = self.points - self.points.mean(axis=0, keepdims=True)
        half = jnp.square(centred).sum(axis=1, keepdims=True) / 2
        return jnp.hstack([centred, jnp.ones_like(half)]), jnp.hstack([centred, -half])

    def reach(self, rows: Array, others: Array) -> Array:
        squares = jnp.square(self.points[rows] - self.points[others]).sum(axis=1)
        return squares * SLACK + 1e-30

    def pairs(self, rows: Array, cols: Array) -> Array:
        differences = self.points[rows][:, None, :] - self.points[cols]
        return self._from_squares(jnp.square(differences).sum(axis=2))

    def block(self, rows: Array, cols: Array) -> Array:
        return self._from_squares(_squared_distances(self.points[rows], self.points[cols]))

    def _from_squares(self, squares: Array) -> Array:
        # The square root has no finite slope at 0.
        distance = jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares)))
        return lax.reciprocal(1 + self.scale * distance)


Space = CosineSpace | EuclideanSpace


def output_space(outputs: Array, similarity: str) -> Space:
    """The space in which finite `outputs` [n, d] are compared."""
    if similarity == "euclidean":
        scale = _power_of_two(jnp.abs(outputs).max())
        return EuclideanSpace(outputs / scale, scale)
    if similarity != "cosine":
        raise InputError(
            f"`output_similarity` must be 'cosine' or 'euclidean', not {similarity!r}."
        )
    if outputs.shape[1] == 1:
        raise InputError(
            "Cosine similarity sees only the sign of a single output column. "
            "Pass output_similarity='euclidean'."
        )
    return CosineSpace(unit_rows(outputs), outputs)
