"""A term that keeps gaps between groups, in their rates of a decision, from widening."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.metrics.group_gaps import MAX_WIDENING, MIN_GROUP_SIZE, GroupGaps

GROUP_WEIGHT = 25.0  # of `WideningTerm`, beside a ratio between peers; chosen on Adult


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WideningTerm:
    """The squares by which gaps between two groups exceed their limits, from soft decisions."""

    members: Array  # [groups, people]
    cases: Array  # [rates, people, decisions]: each person's weight in each rate
    limits: Array  # [rates, groups, groups, decisions]; 1 for a pair that is not compared

    def gaps(self, decisions: Array) -> Array:
        with jax.default_matmul_precision("highest"):
            hits = self.members @ (self.cases * decisions[None])
            totals = self.members @ self.cases
        rates = hits / jnp.maximum(totals, 1)
        return jnp.abs(rates[:, :, None] - rates[:, None, :])

    def __call__(self, decisions: Array) -> Array:
        excess = jnp.maximum(self.gaps(decisions) - self.limits, 0)
        return GROUP_WEIGHT * jnp.square(excess).sum() / len(self.members)


def widening_term(
    gaps: GroupGaps, soft_before: np.ndarray, expected: np.ndarray, points: float
) -> WideningTerm | None:
    """Holds the gaps of the decisions `soft_before`; None if no two groups can be compared.

    Labels are few and noisy, so each rate is also held with people weighted by how likely they are
    `expected` to deserve the decision. It aims a point inside the bound of `points`.
    """
    members, owners = gaps.members
    everybody = np.ones(expected.shape)
    weights = [everybody, gaps.deserved == 1, gaps.deserved == 0, expected, 1 - expected]
    cases = np.stack(weights).astype(np.float32)
    is_counted = members @ cases >= MIN_GROUP_SIZE
    is_pair = (owners[:, None] == owners) & ~np.eye(len(owners), dtype=bool)
    is_compared = is_counted[:, :, None] & is_counted[:, None, :] & is_pair[:, :, None]
    if not is_compared.any():
        return None
    unlimited = jax.device_put(WideningTerm(np.float32(members), cases, np.float32(0)))  # type: ignore[arg-type]
    before = np.asarray(jax.jit(WideningTerm.gaps)(unlimited, soft_before))
    limits = np.where(is_compared, before + max(points - MAX_WIDENING, 0) / 100, 1)
    return WideningTerm(unlimited.members, unlimited.cases, jax.device_put(np.float32(limits)))
