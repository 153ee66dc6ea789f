"""A quick version of experiments/studies/audit.py. With so few runs, rates are pooled."""

import numpy as np
import pytest

from redress_jax.metrics.features import ScaledFeatures
from studies.audit import Setting, judge, simulate
from studies.audit_jumps import SHAPES, jumps

RUNS = 20
SETTINGS = [
    Setting(500, 3, "linear", "normal", "cosine"),
    Setting(1000, 3, "nonlinear", "mixed", "distance"),
]


@pytest.fixture(scope="module")
def records():
    return [simulate(setting, RUNS) for setting in SETTINGS]


def test_findings_are_seldom_false_and_a_penalty_is_found(records):
    for name, most in {
        "accused": 0.07,
        "accused without noise": 0.07,
        "called different": 0.08,
    }.items():
        assert np.mean([record["rates"][name] for record in records]) <= most
    assert records[1]["rates"]["found, B lower"] >= 0.9
    assert records[1]["rates"]["found, B higher"] >= 0.9


def test_intervals_cover_the_truth_and_are_not_too_wide(records):
    for record in records:
        assert np.mean(list(record["coverage"].values())) >= 0.92
        assert 0.9 <= np.mean(list(record["width"].values())) <= 1.4


@pytest.mark.parametrize("shape", SHAPES)
def test_a_blind_model_that_jumps_with_the_group_is_seldom_accused(shape):
    found = jumps(shape, 300, RUNS, seed=1)
    assert found["accused"] <= 0.1
    assert found["abstained"] > 0.2


def test_a_penalty_is_found_beside_such_a_jump():
    assert jumps("saddle", 2000, 6, seed=1)["found"] >= 0.8


def test_a_boundary_that_the_regression_misses_altogether_is_seen_between_neighbours():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 4))
    side = features.prod(axis=1) > 0
    is_member = rng.random(2000) < np.where(side, 0.8, 0.2)
    score = side + rng.normal(size=2000) / 4
    assert judge(ScaledFeatures.of_matrix(features), is_member, score).abstains
