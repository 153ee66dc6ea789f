"""The scripts in examples/ run, and do what they say."""

import runpy
from pathlib import Path

import jax
import pytest

from redress_jax.benchmark import datasets

pytestmark = [pytest.mark.usefixtures("brief_training"), pytest.mark.optimised]


def experiment(name, *arguments):
    script = Path(__file__).parents[1] / "examples" / f"{name}.py"
    return runpy.run_path(str(script))["experiment"](*arguments)


@pytest.fixture(autouse=True)
def default_rank_promotion():
    with jax.numpy_rank_promotion("allow"):
        yield


def test_an_nnx_gcn_gains_fairness_for_little_accuracy():
    # Cora is the harder test, but the example must run without it too.
    dataset = "cora" if datasets.is_local("cora") else "generated"
    (accuracy, ndcg), (fair_accuracy, fair_ndcg) = experiment("nnx_steering", dataset, 0)
    assert fair_ndcg > ndcg + 0.15 and fair_accuracy > accuracy - 0.025


def test_minibatches_gain_fairness():
    vanilla, steered = experiment("minibatches")
    assert steered["fairness"] > vanilla["fairness"] + 0.08
    assert steered["utility"] > vanilla["utility"] - 0.06


def test_a_researchers_own_backbone_and_method_are_compared():
    found = experiment("own_parts").set_index("method")
    assert list(found.index) == ["plus", "pull"] and found.chosen_fair_epochs.all()
    assert found.ndcg["plus"] > found.reference_ndcg["plus"] + 0.05
    assert (found.utility > 0.9).all()


def test_the_paper_s_method_from_the_core_alone_gains_fairness():
    warm, fair = experiment("paper").values()
    assert fair["ndcg"] > warm["ndcg"] + 0.1 and fair["accuracy"] > warm["accuracy"] - 0.02
