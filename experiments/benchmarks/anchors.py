"""What ranking a random batch of anchors per step costs in fairness, against ranking everybody."""

from typing import Any

import numpy as np

from redress_jax.data import datasets
from redress_jax.learning import train
from redress_jax.learning.terms import ANCHORS, RedressTerm
from redress_jax.study.evaluation import fairness
from redress_jax.study.paper import Cell
from redress_jax.study.protocol import Source, Trial
from redress_jax.study.settings import Settings

SEEDS = (0, 1, 2)


def against_full_batch(repeats: int) -> dict[str, Any]:
    """Phy, SGC, cosine: the paper's schedule, with its loss among all 34,493 nodes."""
    if not datasets.is_local("phy"):
        return {"skipped": "the phy dataset is not in REDRESS_DATA or the cache"}
    source = Source("phy", "node")
    return {f"seed {seed}": _one_seed(Trial(source, seed)) for seed in SEEDS}


def _one_seed(trial: Trial) -> dict[str, Any]:
    alpha, warmup, epochs = Settings(Cell("node", "phy", "sgc", "cosine")).schedule
    problem, scope = trial.problem("sgc"), trial.scope("cosine", "all")
    warm = train.advance(problem, train.init(problem, trial.seed), warmup)
    # As strong as the paper's sum over the training nodes.
    gamma = trial.scope("cosine", "train").size
    terms = {
        "vanilla": None,
        "full_batch": RedressTerm(scope, alpha),
        "anchors": RedressTerm(scope, alpha, anchors=ANCHORS),
    }
    found = {}
    for name, term in terms.items():
        state = train.advance(problem, warm, epochs, term, gamma)
        outputs = np.asarray(train.predict(problem, state.params))
        found[name] = {
            "accuracy": trial.task.utility(outputs, "test").value,
            "ndcg": fairness(outputs, trial.scope("cosine", "test"))["ndcg"],
        }
    return found
