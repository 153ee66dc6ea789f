import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import redress_jax as rj
from redress_jax.analysis import intervals, peers
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Sampling, find_peers
from redress_jax.analysis.scales import cosine_scales
from redress_jax.analysis.treatment import measure_treatment
from redress_jax.analysis.utility import auc_estimate, measure_utility

SIZE = 300
random = np.random.default_rng(1)
FEATURES = random.normal(size=(SIZE, 4))
LOGITS = FEATURES[:, :3] + random.normal(size=(SIZE, 3))
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
LABELS = FEATURES[:, :3].argmax(axis=1)


@pytest.fixture(scope="module")
def everyone():
    return find_peers(rj.cosine_oracle(FEATURES), Sampling())


def utility(everyone, values, kind, labels, names, classes=None):
    treatment = measure_treatment(everyone, Outcomes(values, kind, classes))
    return measure_utility(treatment, labels.astype(int), names)


def test_intervals_match_scipy():
    values = FEATURES[:7, 0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert intervals.mean(values).interval == pytest.approx(tuple(expected))
    wilson = stats.binomtest(3, 20).proportion_ci(method="wilson")
    assert intervals.rate(np.arange(20) < 3).interval == pytest.approx(tuple(wilson))
    assert intervals.mean(values[:1]).interval is None


def test_the_intervals_of_auc_and_of_a_ratio_of_rates_cover_19_times_in_20():
    draws, covered = np.random.default_rng(2), []
    for _ in range(1000):
        truth = draws.random(200) < 0.3
        low, high = auc_estimate(truth + draws.normal(size=200), truth).interval
        least, most = intervals.rate_ratio(draws.random(80) < 0.2, draws.random(200) < 0.5).interval
        covered.append([low < stats.norm.cdf(0.5**0.5) < high, least < 0.4 < most])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


def test_effects_are_those_of_really_leaving_somebody_out(everyone):
    outcomes, gone = Outcomes(LOGITS[:, :1] / 20 + 0.5, "score"), 7
    whole = measure_treatment(everyone, outcomes).measures
    kept = np.arange(SIZE) != gone
    others = find_peers(rj.cosine_oracle(FEATURES[kept]), Sampling())
    without = measure_treatment(others, Outcomes(outcomes.values[kept], "score")).measures
    for name, measure in whole.items():
        effects = (measure.effects * (measure.listed == gone)).sum(axis=1)[kept]
        assert np.count_nonzero(effects) > 1
        # NDCG's is a first-order effect, through the ideal.
        tolerance = 0.1 if name == "ndcg" else 1e-4
        falls = measure.values[kept] - without[name].values
        np.testing.assert_allclose(effects, falls, rtol=tolerance, atol=1e-5)


def test_the_response_to_a_columns_scale_is_that_of_really_stretching_it():
    outcomes = Outcomes(FEATURES[:, :1], "score")

    def measures(stretch, scales=None):
        oracle = rj.cosine_oracle(FEATURES * np.exp([stretch, 0, 0, 0]))
        return measure_treatment(find_peers(oracle, Sampling(), scales=scales), outcomes).measures

    here, up, down = (
        measures(0, cosine_scales(FEATURES, np.array([0]))),
        measures(0.2),
        measures(-0.2),
    )
    for name in ("peer_gap", "ndcg", "err"):
        slope = (up[name].values.mean() - down[name].values.mean()) / 0.4
        assert here[name].response.slopes[:, 0].mean() == pytest.approx(slope, rel=0.2)


def test_shuffled_levels_are_those_of_really_shuffled_outputs(everyone):
    def treat(scores):
        return measure_treatment(everyone, Outcomes(scores, "score"))

    scores, draws = PROBABILITIES[:, :1], np.random.default_rng(3)
    shuffles = [treat(draws.permutation(scores)).figures for _ in range(40)]
    for name in ("ndcg", "err", "peer_gap_ratio", "disagreement"):
        observed = np.mean([figures[name].value for figures in shuffles])
        assert treat(scores).shuffled[name] == pytest.approx(observed, rel=0.03)


def test_sampling_starts_above_a_size_and_follows_the_seed():
    assert Sampling().count(peers.SAMPLE_ABOVE) == peers.SAMPLE_ABOVE
    assert Sampling().count(peers.SAMPLE_ABOVE + 1) == peers.DEFAULT_SAMPLE
    first, again, other = (
        find_peers(rj.cosine_oracle(FEATURES), Sampling(sample=50, seed=seed)).rows.tolist()
        for seed in (1, 1, 2)
    )
    assert len(set(first)) == 50 and first == again != other


def test_binary_utility_matches_scikit_learn(everyone):
    score, labels = PROBABILITIES[:, 0].round(1).clip(0.1, 0.9), (LABELS == 0).astype(int)
    labels[:50] = -1
    found = utility(everyone, score[:, None], "score", labels, ("no", "yes"))
    assert found.figures == pytest.approx(
        {
            "auc": metrics.roc_auc_score(labels[50:], score[50:]),
            "accuracy": metrics.accuracy_score(labels[50:], score[50:] >= 0.5),
            "log_loss": metrics.log_loss(labels[50:], score[50:]),
        }
    )
    named = utility(everyone, 1 - score[:, None], "score", labels, ("no", "yes"), ("no",))
    assert named.figures["auc"] == pytest.approx(found.figures["auc"])


def test_classes_are_matched_by_name(everyone):
    names = ("a", "b", "c")
    found = utility(everyone, PROBABILITIES[:, ::-1], "probabilities", LABELS, names, names[::-1])
    assert found.figures == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(LABELS, PROBABILITIES.argmax(axis=1)),
            "log_loss": metrics.log_loss(LABELS, PROBABILITIES),
        }
    )
    strangers = utility(everyone, PROBABILITIES, "probabilities", LABELS, names, ("x", "y", "z"))
    assert not strangers.figures and "do not match" in strangers.note


def test_utility_of_ordered_labels_and_of_embeddings(everyone):
    ordered = utility(everyone, LOGITS[:, :1], "score", LABELS, ("1", "2", "10"))
    expected = stats.spearmanr(LOGITS[:, 0], LABELS).statistic
    assert ordered.figures == pytest.approx({"rank_correlation": expected})
    perfect = utility(everyone, np.eye(3)[LABELS] - 0.5, "embedding", LABELS, ("a", "b", "c"))
    assert perfect.figures == {"label_agreement": 1}
    assert perfect.baseline["label_agreement"] == pytest.approx(1 / 3, abs=0.01)
