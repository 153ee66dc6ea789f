"""Random splits of nodes or edges."""

import numpy as np

from redress_jax.errors import InputError

PARTS = ("train", "validation", "test")


def split_indices(
    count: int, shares: tuple[float, float, float], rng: np.random.Generator, noun: str
) -> dict[str, np.ndarray]:
    """Disjoint random parts of `count` items, by the names in `PARTS`, each in ascending order."""
    # Shares that sum to 1 may round to a hair less, which must not drop the last item.
    ends = np.floor(np.cumsum(shares) * count + 1e-6).astype(int)
    pieces = np.split(rng.permutation(count), ends)
    parts = {name: np.sort(piece) for name, piece in zip(PARTS, pieces, strict=False)}
    for name, share in reversed(list(zip(PARTS, shares, strict=True))):
        if share * count < 1 or not len(parts[name]):
            raise InputError(
                f"The {name} split is empty: {share:.1%} of {count} {noun} is less than one."
            )
    return parts
