import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import redress_jax as rj
from redress_jax.analysis import intervals, peers
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Sampling, find_peers
from redress_jax.analysis.treatment import measure_treatment
from redress_jax.analysis.utility import measure_utility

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


def test_a_ratios_interval_covers_the_truth_19_times_in_20():
    draws = np.random.default_rng(2)
    covered = []
    for _ in range(1000):
        bottom = draws.gamma(4, size=200)
        top = bottom * draws.uniform(0, 1.2, 200)
        low, high = intervals.mean(intervals.ratio_terms(top, bottom)).interval
        covered.append(low < 0.6 < high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_shuffled_levels_are_those_of_really_shuffled_outputs(everyone):
    def treat(scores):
        return measure_treatment(everyone, Outcomes(scores, "score"))

    scores, draws = PROBABILITIES[:, :1], np.random.default_rng(3)
    shuffles = [treat(draws.permutation(scores)).figures() for _ in range(40)]
    for name in ("ndcg", "err", "peer_gap_ratio", "disagreement"):
        observed = np.mean([figures[name].value for figures in shuffles])
        assert treat(scores).shuffled()[name] == pytest.approx(observed, rel=0.03)


def test_sampling_starts_above_a_size_and_follows_the_seed():
    many = np.arange(peers.SAMPLE_ABOVE + 1)
    assert len(Sampling().choose(many[1:])) == peers.SAMPLE_ABOVE
    assert len(np.unique(Sampling().choose(many))) == peers.DEFAULT_SAMPLE
    assert (Sampling(seed=1).choose(many) == Sampling(seed=1).choose(many)).all()
    assert (Sampling(seed=1).choose(many) != Sampling(seed=2).choose(many)).any()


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
