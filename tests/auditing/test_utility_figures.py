import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

import redress_jax as rj
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.auditing.utility import measure_utility
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Sampling, find_peers

SIZE = 300
random = np.random.default_rng(1)
FEATURES = random.normal(size=(SIZE, 4))
LOGITS = FEATURES[:, :3] + random.normal(size=(SIZE, 3))
PROBABILITIES = special.softmax(LOGITS, axis=1)
LABELS = FEATURES[:, :3].argmax(axis=1)


@pytest.fixture(scope="module")
def everyone():
    return find_peers(rj.cosine_oracle(FEATURES), Sampling())


def utility(everyone, values, kind, labels, names, classes=None):
    consistency = measure_consistency(everyone, Predictions(values, kind, classes))
    return measure_utility(consistency, Categories("label", labels.astype(int), names))


def test_binary_utility_matches_scikit_learn(everyone):
    score = PROBABILITIES[:, 0].round(1).clip(0.1, 0.9)
    labels = (LABELS == 0).astype(int)
    labels[:50] = -1
    found = utility(everyone, score[:, None], "score", labels, ("no", "yes"))
    assert found.figures == pytest.approx(
        {
            "auc": metrics.roc_auc_score(labels[50:], score[50:]),
            "accuracy": metrics.accuracy_score(labels[50:], score[50:] >= 0.5),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels[50:], score[50:] >= 0.5),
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
            "balanced_accuracy": metrics.balanced_accuracy_score(LABELS, PROBABILITIES.argmax(1)),
            "log_loss": metrics.log_loss(LABELS, PROBABILITIES),
        }
    )
    strangers = utility(everyone, PROBABILITIES, "probabilities", LABELS, names, ("x", "y", "z"))
    assert not strangers.figures
    assert strangers.basis == "other_classes"


def test_utility_of_ordered_labels_and_of_embeddings(everyone):
    ordered = utility(everyone, LOGITS[:, :1], "score", LABELS, ("1", "2", "10"))
    expected = stats.spearmanr(LOGITS[:, 0], LABELS).statistic
    assert ordered.figures == pytest.approx({"rank_correlation": expected})
    perfect = utility(everyone, np.eye(3)[LABELS] - 0.5, "embedding", LABELS, ("a", "b", "c"))
    assert perfect.figures == {"label_agreement": 1}
    assert perfect.baseline["label_agreement"] == pytest.approx(1 / 3, abs=0.01)
