"""The trees that stand in for a model of which only the scores are known."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import redress_jax as rj


def test_they_use_one_thread_since_more_would_wait_on_a_busy_machine(monkeypatch, tmp_path):
    threads, fit = [], HistGradientBoostingRegressor.fit

    def counted(*arguments, **keywords):
        threads.extend(
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "openmp"
        )
        return fit(*arguments, **keywords)

    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", counted)
    rng = np.random.default_rng(0)
    people = rng.normal(size=(400, 3))
    scores = 1 / (1 + np.exp(-people.sum(axis=1)))
    with threadpool_limits(4, "openmp"):
        rj.repair(scores, people, label=rng.random(400) < scores, model=tmp_path)
    assert set(threads) == {1}
