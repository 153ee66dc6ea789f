"""How often the audit is right, on generated people for whom the truth is known.

    python experiments/simulate_audit.py [--runs 200] [--only 3]

Each setting's records go to experiments/results/audit/, and one that is there is not run again.
Group B is 30% of the people. A model's logit is a function of the features, plus noise of 0.5.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import redress_jax as rj
from recorded import print_header
from redress_jax.auditing.changes import measure_change
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.auditing.findings import examine
from redress_jax.auditing.groups import compare_groups, make_groupings
from redress_jax.common.atomic import write_json
from redress_jax.core.oracles import Oracle
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scales import Scales, cosine_scales
from redress_jax.peers.search import Sampling, find_peers

RESULTS = Path(__file__).parent / "results" / "audit"
SHARE_IN_B, PENALTY, NOISE, LEVELS = 0.3, 0.3, 0.5, 4
Z = 1.96
FIGURES = ("peer_gap_ratio", "disagreement", "ndcg", "err")


class Setting(NamedTuple):
    people: int
    features: int
    score: str  # "linear" or "nonlinear"
    columns: str  # "normal", "skewed", "mixed" (a third skewed, a third categories) or "categories"
    oracle: str

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


SETTINGS = [
    Setting(500, 3, "linear", "normal", "cosine"),
    Setting(500, 30, "nonlinear", "mixed", "distance"),
    Setting(1000, 3, "nonlinear", "skewed", "distance"),
    Setting(1000, 3, "nonlinear", "categories", "cosine"),
    Setting(1000, 10, "linear", "mixed", "cosine"),
    Setting(1000, 30, "nonlinear", "normal", "cosine"),
    Setting(2000, 10, "nonlinear", "mixed", "distance"),
    Setting(5000, 6, "nonlinear", "mixed", "cosine"),
]


class Population(NamedTuple):
    features: np.ndarray
    categorical: list[int]
    is_b: np.ndarray
    logits: np.ndarray  # without noise


def generate(setting: Setting, shift: float, rng: np.random.Generator) -> Population:
    """B's first feature is `shift` deviations higher, and the next two half of that."""
    size, width = setting.people, setting.features
    is_b = rng.random(size) < SHARE_IN_B
    hidden = rng.normal(size=(size, width))
    hidden[is_b, :3] += shift * np.array([1, 0.5, 0.5])
    kinds = np.resize(["skewed", "normal", "categories"], width)
    kinds = kinds if setting.columns == "mixed" else np.full(width, setting.columns)
    codes = np.digitize(hidden, np.linspace(-0.8, 0.8, LEVELS - 1))
    features = np.where(kinds == "skewed", np.exp(hidden), hidden)
    features = np.where(kinds == "categories", codes, features)
    seen = np.where(kinds == "categories", 0.8 * (codes - 1.5), hidden)
    if setting.score == "linear":
        seen = np.where(kinds == "skewed", features / 2 - 0.8, seen)
        logits = seen[:, 0] + seen[:, 1:].sum(axis=1) * 0.7 / (width - 1) ** 0.5
    else:
        first, second, third = seen[:, :3].T
        logits = np.tanh(1.5 * first) + 0.4 * first * second + np.where(third > 0.3, 0.7, 0) - 0.3
        logits += 0.5 * np.sin(2 * seen[:, 3:]).sum(axis=1) / max(width - 3, 1) ** 0.5
    return Population(features, np.flatnonzero(kinds == "categories").tolist(), is_b, logits)


def oracle_of(
    kind: str, population: Population, scaled: ScaledFeatures
) -> tuple[Oracle, Scales | None]:
    """As for a table: the oracle takes its scales from the people at hand."""
    if kind == "distance":
        return scaled.oracle(), scaled.scales()
    numbers = np.delete(population.features, population.categorical, axis=1)
    codes = population.features[:, population.categorical].astype(int)
    standardised = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    features = np.hstack([standardised, np.eye(LEVELS)[codes].reshape(len(codes), -1)])
    return rj.cosine_oracle(features), cosine_scales(features, np.arange(numbers.shape[1]))


class Verdict(NamedTuple):
    sign: int  # of the group's adjusted gap, if the audit makes a finding of it
    abstains: bool
    gap: Estimate


def judge(scaled: ScaledFeatures, is_member: np.ndarray, score: np.ndarray) -> Verdict:
    """The audit's comparison of a group with everybody else, without its search for peers."""
    groupings = make_groupings([Categories("group", is_member.astype(int), ("A", "B"))])
    found = compare_groups(groupings, scaled, np.arange(len(score)), {"": score}, [score])
    assert found is not None
    if (compared := found[0][1]).not_compared:
        return Verdict(0, True, Estimate(np.nan))
    sign = compared.sign("", 2)
    abstains = bool(sign) and "" in compared.doubted
    return Verdict(0 if abstains else sign, abstains, compared.gaps[""])


Found = tuple[dict[str, bool], dict[str, Estimate]]


def draw(setting: Setting, seed: int) -> tuple[Population, ScaledFeatures, np.ndarray, np.ndarray]:
    """People, and two noisy models' logits. Even and odd seeds shift B's features opposite ways."""
    rng = np.random.default_rng([seed, setting.people, setting.features])
    population = generate(setting, 1 if seed % 2 else -1, rng)
    noisy, again = (population.logits + NOISE * rng.normal(size=setting.people) for _ in range(2))
    scaled = ScaledFeatures.of_matrix(population.features, population.categorical)
    return population, scaled, noisy, again


def groups_run(setting: Setting, seed: int) -> Found:
    """Whether B is accused under a blind model, and found when it is docked."""
    (_, _, is_b, logits), scaled, noisy, _ = draw(setting, seed)
    blind, clean, docked = (
        judge(scaled, is_b, expit(each)) for each in (noisy, logits, noisy - PENALTY * is_b)
    )
    found = {
        "accused": bool(blind.sign),
        "accused without noise": bool(clean.sign),
        f"found, B {'higher' if seed % 2 else 'lower'}": docked.sign < 0,
        "abstained": blind.abstains,
        "abstained without noise": clean.abstains,
        "abstained, docked": docked.abstains,
    }
    return found, {"adjusted_gap": blind.gap, "adjusted_gap, docked": docked.gap}


def peers_run(setting: Setting, seed: int) -> Found:
    """The figures between peers, and whether two equally noisy models are called different."""
    population, scaled, *logits = draw(setting, seed)
    noisy, again, clean = (
        Predictions(expit(each)[:, None], "score", favourable="high")
        for each in (*logits, population.logits)
    )
    groups = [Categories("group", population.is_b.astype(int), ("A", "B"))]
    oracle, scales = oracle_of(setting.oracle, population, scaled)
    peers = find_peers(oracle, Sampling(seed=seed))
    equal = examine(peers, noisy, again, None, groups, scaled, scales)
    assert equal.change is not None
    after, group_b = equal.after.consistency, equal.after.groups[1].figures
    better = measure_change(after, measure_consistency(peers, clean, after.probe))
    estimates = {name: after.figures[name] for name in FIGURES}
    estimates |= {f"change in {name}": equal.change.figures[name] for name in FIGURES}
    estimates |= {f"B's {name}": group_b[name] for name in ("peer_gap_ratio", "signed_gap")}
    estimates["gain in peer_gap_ratio"] = better.figures["peer_gap_ratio"]
    return {"called different": equal.change.verdict != "unclear" or bool(equal.widened)}, estimates


PARTS = {"groups": groups_run, "peers": peers_run}


def simulate(setting: Setting, runs: int, parts: Iterable[str] = PARTS) -> dict[str, Any]:
    """The rate of each finding, and each interval's coverage and width over the true one."""
    flags, estimates = defaultdict(list), defaultdict(list)
    for part, seed in product(parts, range(runs)):
        found, estimated = PARTS[part](setting, seed)
        for name, flag in found.items():
            flags[name].append(flag)
        for name, estimate in estimated.items():
            estimates[name].append([estimate.value, *(estimate.interval or ())])
    record: dict[str, Any] = {"runs": runs, "coverage": {}, "width": {}}
    record["rates"] = {name: float(np.mean(each)) for name, each in flags.items()}
    for name, each in estimates.items():
        values, low, high = np.array(each).T
        # Without a penalty, and between equal models, the truth is 0. Otherwise it is the mean
        # over the populations of this size whose B is shifted the same way.
        means = np.resize([values[0::2].mean(), values[1::2].mean()], runs)
        truth = 0 if name == "adjusted_gap" or name.startswith("change") else means
        record["coverage"][name] = float(((low <= truth) & (truth <= high)).mean())
        record["width"][name] = float((high - low).mean() / (2 * Z * (values - means).std(ddof=2)))
    return record


def print_table(records: dict[Setting, dict[str, Any]]) -> None:
    titles = [*map(str.title, Setting._fields), "Runs", "Accused", "Without noise"]
    print_header(
        [*titles, "Found: B lower, higher", "Abstained", "Called different", "Coverage", "Width"]
    )
    for setting, record in records.items():
        rates = {name: f"{100 * rate:.1f}" for name, rate in record["rates"].items()}
        coverage, width = (sorted(record[name].values()) for name in ("coverage", "width"))
        cells = [
            *(*setting, record["runs"], rates["accused"], rates["accused without noise"]),
            f"{rates['found, B lower']}, {rates['found, B higher']}",
            max((rate for name, rate in rates.items() if "abstained" in name), key=float),
            rates["called different"],
            f"{100 * coverage[0]:.1f} to {100 * coverage[-1]:.1f}",
            f"{width[0]:.2f} to {width[-1]:.2f}",
        ]
        print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", type=int, help="one setting, by its place from 0")
    arguments = parser.parse_args()
    records = {}
    for setting in SETTINGS if arguments.only is None else [SETTINGS[arguments.only]]:
        paths = {part: RESULTS / f"{setting.name}-{part}.json" for part in PARTS}
        for part in (part for part, path in paths.items() if not path.exists()):
            write_json(paths[part], simulate(setting, arguments.runs, [part]))
        groups, peers = (json.loads(path.read_text()) for path in paths.values())
        joined = {key: groups[key] | peers[key] for key in ("rates", "coverage", "width")}
        records[setting] = groups | joined
    print_table(records)


if __name__ == "__main__":
    main()
