"""The four-fifths rule, on groups so large that chance plays no part."""

import numpy as np
import pytest

import redress_jax as rj


@pytest.mark.parametrize(("approved", "is_adverse"), [(790, True), (810, False)])
def test_a_sure_difference_is_an_adverse_impact_only_under_four_fifths(approved, is_adverse):
    size = 1100
    places = np.tile(np.arange(size), 2)
    groups = np.repeat(["first", "second"], size)
    is_approved = places < np.where(groups == "first", 1000, approved)
    features = np.random.default_rng(0).normal(size=(2 * size, 2))
    scores = np.where(is_approved, 0.9, 0.1)
    summary = rj.audit(scores, features, group=groups, favourable="high").summary
    second = summary["groups"][1]
    assert second["intervals"]["favourable_ratio"][1] < 1
    assert second["adverse_impact"] == is_adverse
