"""Outputs that real models give, on which searches differ far more than on random ones."""

from functools import cache

import numpy as np

import redress_jax as rj
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.common.cache import cached_array, fingerprint
from redress_jax.training.methods import PLUS

CELLS = {
    "cs": Cell("node", "cs", "sgc", "cosine"),
    "phy": Cell("node", "phy", "sgc", "cosine"),
    "facebook": Cell("link", "facebook", "gcn", "cosine"),
}
METHODS = ("vanilla", "plus")


def trained_outputs(dataset: str, method: str) -> np.ndarray:
    """Those of early-stopped vanilla or of `plus`, with seed 0. Training is done once and kept."""
    cell = CELLS[dataset]

    def train() -> np.ndarray:
        trainer = trainer_of(cell)
        setup = trainer.setup(RunOptions(cell), "all")
        model = (
            trainer.vanilla(setup) if method == "vanilla" else trainer.within_budget(setup, PLUS)
        )
        return model.outputs

    return cached_array(f"outputs-{dataset}-{method}", fingerprint(cell), train)


@cache
def trainer_of(cell: Cell) -> Trainer:
    data = PreparedDataset(rj.load_dataset(cell.dataset), cell.task)
    return Trainer(Trial(data, 0), cell.backbone, cell.oracle)
