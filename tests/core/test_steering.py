import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import redress_jax as rj


def by_hand(drop, figures):
    """Gamma after each update, and the place of the best, in plain Python."""
    budget, (reference, best_fairness, _) = drop / 100, figures[0]
    scale, gamma, gammas, best = max(budget, 0.005), 0.1, [], 0
    before = budget / scale
    for place, (utility, fairness, error) in enumerate(figures[1:], 1):
        slack = utility - reference + budget - min(error, budget / 2)
        if slack >= 0 and fairness > best_fairness:
            best, best_fairness = place, fairness
        now = min(max(slack / scale, -4), 4)
        gamma *= math.exp(0.4 * min(max(now - 0.1, -1.5), 1.5) + 0.4 * (now - before))
        gamma, before = min(max(gamma, 1e-5), 100), now
        gammas.append(gamma)
    return gammas, best


@jax.jit
def scanned(drop, figures):
    steering = rj.steer(drop)

    def update(state, each):
        place, (utility, fairness, error) = each
        state = steering.update(
            state, {"at": place}, utility=utility, fairness=fairness, error=error
        )
        return state, state.gamma

    state = steering.init({"at": 0}, utility=figures[0, 0], fairness=figures[0, 1])
    return jax.lax.scan(update, state, (jnp.arange(1, len(figures)), figures[1:]))


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1.0, 5.0]), st.sampled_from([-3, 0, 0.9]))
def test_it_follows_its_formula_under_scan_for_utilities_of_any_sign(seed, drop, level):
    noise = np.random.default_rng(seed).normal(size=(20, 3))
    figures = np.float32(
        np.column_stack([level + 0.02 * noise[:, 0], noise[:, 1], 0.01 * abs(noise[:, 2])])
    )
    (state, gammas), (expected, best) = scanned(drop, figures), by_hand(drop, figures.tolist())
    assert_allclose(gammas, expected, rtol=2e-3)
    assert state.best_params["at"] == state.best_update == best
    assert (state.best_utility, state.best_fairness) == tuple(figures[best, :2])


def test_it_settles_just_inside_each_of_several_budgets_under_vmap():
    def settle(drop):
        steering = rj.steer(drop)

        def update(state, _):
            gamma = state.gamma
            return steering.update(state, gamma, utility=-0.01 * gamma**0.5, fairness=gamma), None

        return jax.lax.scan(update, steering.init(0.0, utility=0, fairness=0), length=100)[0]

    drops = jnp.array([0.5, 1.0, 3.0])
    states = jax.vmap(settle)(drops)
    assert_allclose(states.slack, 0.1 * drops / 100, rtol=0.05)
    assert (states.best_utility >= -drops / 100).all() and (jnp.diff(states.best_params) > 0).all()


@pytest.mark.parametrize("utility", [np.nan, np.inf])
def test_a_broken_model_is_never_kept_and_lowers_gamma(utility):
    steering = rj.steer()
    start = steering.init(0.0, utility=0.5, fairness=0.5)
    state = steering.update(start, 1.0, utility=utility, fairness=0.9)
    assert state.best_params == 0 and 0 < state.gamma < start.gamma
    state = steering.update(state, 2.0, utility=0.5, fairness=0.6)
    assert state.best_params == 2 and np.isfinite(state.gamma)


def test_the_kept_parameters_outlive_a_step_that_donates_them():
    params = {"w": jnp.ones(3, jnp.bfloat16), "key": jax.random.key(0)}
    state = rj.steer().init(params, utility=1, fairness=0)
    params["w"].delete()
    chex.assert_trees_all_equal(state.best_params["w"], jnp.ones(3, jnp.bfloat16))


def test_refusals():
    with pytest.raises(rj.InputError, match="`max_utility_drop` must be a finite number"):
        rj.steer(-1)
    with pytest.raises(rj.InputError, match="`fairness` must be one number"):
        rj.steer().init(0.0, utility=1, fairness=np.ones(5))


@pytest.mark.parametrize("room", [-0.5, 0.0, 0.6])
def test_a_tighter_allowance_steers_and_selects_as_the_budget_would(room):
    steering = rj.steer(1.0)
    state = steering.init({"w": 0.0}, utility=0.9, fairness=0.5)
    found = steering.update(state, {"w": 1.0}, utility=0.9, fairness=0.6, room=room)
    alike = steering.update(state, {"w": 1.0}, utility=0.89 + 0.01 * room, fairness=0.6)
    assert_allclose(found.gamma, alike.gamma, rtol=1e-4)
    assert found.best_params["w"] == (room >= 0)
