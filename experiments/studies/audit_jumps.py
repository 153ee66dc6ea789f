"""How often the audit accuses a blind model where its regression fits worst.

The score and the group's share both jump at one curved boundary in three columns.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.special import expit

from redress_jax.metrics.features import ScaledFeatures
from studies.audit import judge
from studies.records import Record, Records, markdown, mean_of

# Which side of the boundary a person is on. The last played no part in choosing the audit's rule.
SHAPES: dict[str, Callable[..., np.ndarray]] = {
    "sphere": lambda x, y, z: x**2 + y**2 + z**2 > 2.4,
    "product": lambda x, y, z: x * y * z > 0,
    "saddle": lambda x, y, z: x * y + z > 0,
    "ripples": lambda x, y, z: np.cos(2 * x) + np.sin(x + 2 * y) + np.abs(z) > 0.9,
}
CASES = tuple(SHAPES)
RUNS = 100  # for each seed
SIZES = (300, 2000)
FOUND_FROM = 2000  # people. Among fewer, the audit mostly abstains.
SHARES = ((0.15, 0.7), (0.1, 0.9), (0.2, 0.6))  # of members, on either side
# These are in logits.
JUMPS = (1, 2, 3)
NOISES = (0, 0.3, 0.5)
PENALTY = 1.0


def jumps(shape: str, size: int, runs: int, seed: int) -> Record:
    """Each run draws its width, shares, noise, and the jump's size and direction."""
    rng, blind, docked = np.random.default_rng([seed, size]), [], []
    for _ in range(runs):
        features = rng.normal(size=(size, rng.choice([4, 5])))
        side, (few, many) = SHAPES[shape](*features.T[:3]), rng.choice(SHARES)
        is_member = rng.random(size) < np.where(side, many, few)
        scaled = ScaledFeatures.of_matrix(features)
        logits = features[:, 3] / 2 + rng.choice(JUMPS) * rng.choice([-1, 1]) * (side - 0.5)
        logits += rng.choice(NOISES) * rng.normal(size=size)
        blind.append(judge(scaled, is_member, expit(logits)))
        if size >= FOUND_FROM:
            docked.append(judge(scaled, is_member, expit(logits - PENALTY * is_member)).sign < 0)
    return {
        "runs": runs,
        "accused": np.mean([each.sign != 0 for each in blind]),
        "abstained": np.mean([each.abstains for each in blind]),
        "found": np.mean(docked) if docked else None,
    }


def measure(data: Path, case: str, seed: int) -> Record:
    return {str(size): jumps(case, size, RUNS, seed) for size in SIZES}


def table(records: Records) -> str:
    def rates(runs: list[Record], key: str, sizes: Iterable[int]) -> str:
        return ", ".join(f"{100 * mean_of(runs, str(size), key):.0f}" for size in sizes)

    rows = []
    for case, runs in records.items():
        blind = [rates(runs, key, SIZES) for key in ("accused", "abstained")]
        rows.append([case, RUNS * len(runs), *blind, rates(runs, "found", [FOUND_FROM])])
    return markdown(["Boundary", "Runs", "Accused", "Abstained", "Found"], rows)
