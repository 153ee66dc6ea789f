"""A quick version of experiments/simulate_audit.py. With so few runs, rates are pooled."""

import numpy as np
import pytest

from simulate_audit import Setting, simulate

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
