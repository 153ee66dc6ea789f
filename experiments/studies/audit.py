"""How often the audit is right, on generated people for whom the truth is known.

Group B is 30% of the people. A model's logit is a function of the features, plus noise of 0.5.
"""

from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import redress_jax as rj
from redress_jax.auditing.changes import measure_change
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.auditing.findings import examine
from redress_jax.auditing.groups import compare_groups, make_groupings
from redress_jax.core.oracles import Oracle
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scales import Scales, cosine_scales
from redress_jax.peers.search import Sampling, find_peers
from studies.records import Record, Records, markdown, mean_of

RUNS = 100  # for each seed
SHARE_IN_B = 0.3
PENALTY = 0.3  # in logits, as the noise is
NOISE = 0.5
LEVELS = 4  # of a column of categories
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


CASES = {setting.name: setting for setting in SETTINGS}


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


def simulate(setting: Setting, runs: int, first_seed: int = 0) -> dict[str, Any]:
    """The rate of each finding, and each interval's coverage and width over the true one."""
    flags, estimates = defaultdict(list), defaultdict(list)
    for part, seed in product(PARTS, range(first_seed, first_seed + runs)):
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


def measure(data: Path, case: str, seed: int) -> Record:
    return simulate(CASES[case], RUNS, seed * RUNS)


def table(records: Records) -> str:
    headings = ["People", "Features", "Score", "Runs", "Accused", "Found"]
    headings += ["Called different", "Least coverage"]
    rows = []
    for case, runs in records.items():
        setting = CASES[case]
        found = [mean_of(runs, "rates", f"found, B {side}") for side in ("lower", "higher")]
        coverages = [mean_of(runs, "coverage", name) for name in runs[0]["coverage"]]
        accused = mean_of(runs, "rates", "accused")
        rates = [
            accused,
            sum(found) / 2,
            mean_of(runs, "rates", "called different"),
            min(coverages),
        ]
        described = [f"{setting.people:,}", f"{setting.features} {setting.columns}", setting.score]
        rows.append([*described, RUNS * len(runs), *(f"{100 * rate:.0f}" for rate in rates)])
    return markdown(headings, rows)
