"""What ranking a random batch of anchors per step costs in fairness, against ranking everybody."""

from dataclasses import replace
from typing import Any

import redress_jax as rj
from redress_jax.benchmark import datasets
from redress_jax.benchmark.figures import model_figures
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.training.terms import ANCHORS, RedressTerm

SEEDS = (0, 1, 2)


def against_full_batch(repeats: int) -> dict[str, Any]:
    """Phy, SGC, cosine: the paper's schedule, with its loss among all 34,493 nodes."""
    if not datasets.is_local("phy"):
        return {"skipped": "the phy dataset is not in REDRESS_DATA or the cache"}
    data = PreparedDataset(rj.load_dataset("phy"), "node")
    return {
        f"seed {seed}": _one_seed(Trainer(Trial(data, seed), "sgc", "cosine")) for seed in SEEDS
    }


def _one_seed(trainer: Trainer) -> dict[str, Any]:
    options = RunOptions(Cell("node", "phy", "sgc", "cosine"))
    setup = trainer.setup(options, "all")
    full = RedressTerm(setup.scope, options.schedule.alpha, scale=trainer.trial.count("train"))
    terms = {"vanilla": None, "full_batch": full, "anchors": replace(full, anchors=ANCHORS)}
    found = {}
    for name, term in terms.items():
        result = model_figures(trainer, trainer.on_schedule(setup, options.schedule, term))
        found[name] = {"accuracy": result["utility"], "ndcg": result["ndcg"]}
    return found
