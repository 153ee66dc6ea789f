import numpy as np
import pytest
from scipy.special import softmax

import redress_jax as rj
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scales import ScaleProbe, cosine_scales
from redress_jax.peers.search import DEFAULT_SAMPLE, SAMPLE_ABOVE, Sampling, find_peers

SIZE = 300
random = np.random.default_rng(1)
FEATURES = random.normal(size=(SIZE, 4))
LOGITS = FEATURES[:, :3] + random.normal(size=(SIZE, 3))
PROBABILITIES = softmax(LOGITS, axis=1)


@pytest.fixture(scope="module")
def everyone():
    return find_peers(rj.cosine_oracle(FEATURES), Sampling())


def test_effects_are_those_of_really_leaving_somebody_out(everyone):
    predictions = Predictions(LOGITS[:, :1] / 20 + 0.5, "score")
    gone = 7
    whole = measure_consistency(everyone, predictions).by_person
    kept = np.arange(SIZE) != gone
    others = find_peers(rj.cosine_oracle(FEATURES[kept]), Sampling())
    without = measure_consistency(others, Predictions(predictions.values[kept], "score")).by_person
    for name, measure in whole.items():
        effects = (measure.effects * (measure.listed == gone)).sum(axis=1)[kept]
        assert np.count_nonzero(effects) > 1
        # NDCG's is a first-order effect, through the ideal.
        tolerance = 0.1 if name == "ndcg" else 1e-4
        falls = measure.values[kept] - without[name].values
        np.testing.assert_allclose(effects, falls, rtol=tolerance, atol=1e-5)


def test_the_sensitivity_to_a_columns_scale_is_that_of_really_stretching_it():
    predictions = Predictions(FEATURES[:, :1], "score")

    def measures(stretch, scales=None):
        oracle = rj.cosine_oracle(FEATURES * np.exp([stretch, 0, 0, 0]))
        peers = find_peers(oracle, Sampling())
        probe = ScaleProbe(peers, scales) if scales else None
        return measure_consistency(peers, predictions, probe).by_person

    here = measures(0, cosine_scales(FEATURES, np.array([0])))
    up = measures(0.2)
    down = measures(-0.2)
    for name in ("peer_gap", "ndcg", "err"):
        slope = (up[name].values.mean() - down[name].values.mean()) / 0.4
        assert here[name].sensitivity.slopes[:, 0].mean() == pytest.approx(slope, rel=0.2)


def test_shuffled_levels_are_those_of_really_shuffled_outputs(everyone):
    def treat(scores):
        return measure_consistency(everyone, Predictions(scores, "score"))

    scores = PROBABILITIES[:, :1]
    draws = np.random.default_rng(3)
    shuffles = [treat(draws.permutation(scores)).figures for _ in range(40)]
    levels = treat(scores).shuffled
    for name in ("ndcg", "err", "peer_gap_ratio", "disagreement"):
        observed = np.mean([figures[name].value for figures in shuffles])
        assert levels[name] == pytest.approx(observed, rel=0.03)


def test_sampling_starts_above_a_size_and_follows_the_seed():
    assert Sampling().count(SAMPLE_ABOVE) == SAMPLE_ABOVE
    assert Sampling().count(SAMPLE_ABOVE + 1) == DEFAULT_SAMPLE

    def sampled(seed):
        peers = find_peers(rj.cosine_oracle(FEATURES), Sampling(sample=50, seed=seed))
        return peers.rows.tolist()

    first = sampled(seed=1)
    assert len(set(first)) == 50
    assert first == sampled(seed=1)
    assert first != sampled(seed=2)
