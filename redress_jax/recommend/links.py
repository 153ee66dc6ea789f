"""Who is linked with which candidate, and the links that are held out to test a ranker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.errors import InputError

# The paper's shares of the links for validation and for test. The others are for training.
VALIDATION_SHARE = 0.025
TEST_SHARE = 0.05
# Unlinked pairs are found among random ones. So many draws for each suffice in a dense graph too.
DRAWS_PER_PAIR = 8
SPARE_DRAWS = 100  # With very few pairs, those draws could all be linked by chance.


@dataclass(frozen=True, eq=False)
class Links:
    """People are rows, and candidates are columns. Ties go to the earlier row or column.

    The candidates are items if the links are two-sided. Otherwise they are the people themselves,
    and `weights` is symmetric.
    """

    weights: sp.csr_array  # above 0 for a link, and 1 for a usual one
    is_two_sided: bool = False
    features: Any = None  # the people's, dense or sparse
    # Over time: how recent each person's and each candidate's links are, where 1 is usual.
    recency: tuple[np.ndarray, np.ndarray] | None = None
    older: sp.csr_array | None = None  # links that no ranker sees, but that are not offered again

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights.shape

    @cached_property
    def pattern(self) -> sp.csr_array:
        """1 for a link."""
        return (self.weights != 0).astype(np.float32)

    @cached_property
    def person_degrees(self) -> np.ndarray:
        return self.pattern.sum(axis=1)

    @cached_property
    def candidate_degrees(self) -> np.ndarray:
        return self.pattern.sum(axis=0)

    @cached_property
    def barred(self) -> sp.csr_array:
        """Not 0 for the pairs that are never offered: known links, and people to themselves."""
        barred = self.pattern
        if self.older is not None:
            barred = barred + self.older
        if not self.is_two_sided:
            barred = barred + sp.eye_array(self.shape[0], format="csr")
        return barred


class HeldOut(NamedTuple):
    """Pairs [m, 2] of a person and a candidate. A one-sided link stands there both ways round."""

    linked: np.ndarray
    unlinked: np.ndarray
    is_new: np.ndarray  # of `linked`: whether a list could offer it, which a repeat rules out

    @property
    def pairs(self) -> np.ndarray:
        return np.vstack([self.linked, self.unlinked])


class Split(NamedTuple):
    training: Links
    validation: HeldOut
    test: HeldOut


def split_links(links: Links, rng: np.random.Generator) -> Split:
    """Hold out links at random, each with an unlinked pair."""
    entries = sp.coo_array(links.weights.sorted_indices())
    if not links.is_two_sided:
        entries = sp.triu(entries, k=1, format="coo")
    pairs = np.column_stack([entries.row, entries.col])
    if len(pairs) < 3:
        raise InputError(f"Training, validation and test need 3 links, but there are {len(pairs)}.")

    validation_count = max(round(VALIDATION_SHARE * len(pairs)), 1)
    test_count = max(round(TEST_SHARE * len(pairs)), 1)
    shuffled = rng.permutation(len(pairs))
    ends = [validation_count, validation_count + test_count]
    validation, test, kept = np.split(shuffled, ends)

    weights = sp.csr_array((entries.data[kept], pairs[kept].T), links.shape)
    if not links.is_two_sided:
        weights = weights + weights.T
    training = replace(links, weights=weights)
    return Split(
        training,
        hold_out(pairs[validation], training, links.barred, rng),
        hold_out(pairs[test], training, links.barred, rng),
    )


def hold_out(
    pairs: np.ndarray, seen: Links, linked: sp.csr_array | None, rng: np.random.Generator
) -> HeldOut:
    """`pairs` as a test of a ranker that has `seen` other links.

    The unlinked pairs are drawn from those that are neither among them nor in `linked`.
    """
    if not seen.is_two_sided:
        pairs = np.vstack([pairs, pairs[:, ::-1]])
    taken = sp.csr_array((np.ones(len(pairs)), pairs.T), seen.shape)
    if linked is not None:
        taken = taken + linked

    draws = DRAWS_PER_PAIR * len(pairs) + SPARE_DRAWS
    drawn = rng.integers(0, seen.shape, (draws, 2))
    is_free = taken[drawn[:, 0], drawn[:, 1]] == 0
    if not seen.is_two_sided:
        is_free &= drawn[:, 0] != drawn[:, 1]
    if not is_free.any():
        raise InputError("Link prediction needs unlinked pairs, but nearly all pairs are linked.")
    is_new = seen.barred[pairs[:, 0], pairs[:, 1]] == 0
    unlinked = drawn[is_free][: len(pairs)]
    return HeldOut(pairs, unlinked, is_new)
