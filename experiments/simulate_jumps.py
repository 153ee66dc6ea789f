"""How often the audit accuses a blind model where its regression fits worst.

    python experiments/simulate_jumps.py jumps
    python experiments/simulate_jumps.py tables --folder path/to/people

Records go to experiments/results/audit/, and one that is there is not run again.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from layer import DATA
from recorded import Record, per_seed, print_header
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.files.people.oracles import scaled_features
from redress_jax.files.people.reading import read_dataset
from redress_jax.metrics.features import ScaledFeatures
from simulate_audit import RESULTS, judge

# Which side of the boundary a person is on. The last played no part in choosing the audit's rule.
SHAPES: dict[str, Callable[..., np.ndarray]] = {
    "sphere": lambda x, y, z: x**2 + y**2 + z**2 > 2.4,
    "product": lambda x, y, z: x * y * z > 0,
    "saddle": lambda x, y, z: x * y + z > 0,
    "ripples": lambda x, y, z: np.cos(2 * x) + np.sin(x + 2 * y) + np.abs(z) > 0.9,
}
SIZES, FOUND_FROM = (300, 2000, 5000), 2000
SHARES = ((0.15, 0.7), (0.1, 0.9), (0.2, 0.6))  # of members, on either side
JUMPS, NOISES, PENALTY = (1, 2, 3), (0, 0.3, 0.5), 1.0  # in logits
TABLES, PLANTED = ("adult", "bail", "law"), 0.3


def jumps(shape: str, size: int, runs: int, seed: int) -> Record:
    """Each run draws its width, shares, noise, and the jump's size and direction."""
    rng, blind, docked = np.random.default_rng([seed, size]), [], []
    for _ in range(runs):
        features = rng.normal(size=(size, rng.choice([4, 5])))
        side, (few, many) = SHAPES[shape](*features.T[:3]), rng.choice(SHARES)
        is_member, scaled = (
            rng.random(size) < np.where(side, many, few),
            ScaledFeatures.of_matrix(features),
        )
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


def table(folder: Path, name: str, seed: int) -> Record:
    """Boosting learns from half of the people, without their group. The others are audited."""
    people, labels, groups = DATA[name].read(folder)[:3]
    known, rows = np.array_split(np.random.default_rng(seed).permutation(len(people)), 2)
    model = HistGradientBoostingClassifier(random_state=seed).fit(people.iloc[known], labels[known])
    logits, (_, codes) = (
        model.decision_function(people.iloc[rows]),
        np.unique(groups, return_inverse=True),
    )
    is_member = (codes != np.bincount(codes).argmax())[rows]
    scaled = scaled_features(read_dataset(people.iloc[rows]).with_features(allow_missing=True))
    blind, docked = (judge(scaled, is_member, expit(logits - x * is_member)) for x in (0, PLANTED))
    return {"accused": blind.sign != 0, "abstained": blind.abstains, "found": docked.sign < 0}


def study(part: str, folder: Path = Path(), runs: int = 100, records: Path = RESULTS) -> None:
    """PART is jumps or tables. Prints a Markdown table of rates in percent."""
    keys = ("accused", "abstained", "found")
    if parsing.choices("part", part, ("jumps", "tables")) == ["jumps"]:
        cases = {
            f"{shape}, {size:,}": per_seed(
                records, f"jump-{shape}-{size}", "0", partial(jumps, shape, size, runs)
            )
            for shape, size in product(SHAPES, SIZES)
        }
    else:
        cases = {
            name: per_seed(records, f"table-{name}", "0,1,2,3,4", partial(table, folder, name))
            for name in TABLES
        }
    print_header(["Case", *map(str.title, keys)])
    for name, found in cases.items():
        rates = (
            "" if found[0][key] is None else f"{100 * np.mean([r[key] for r in found]):.0f}"
            for key in keys
        )
        print(f"| {name} | {' | '.join(rates)} |")


if __name__ == "__main__":
    script(study)
