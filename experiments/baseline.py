"""Tuned vanilla SGC beside scikit-learn's logistic regression, which is the same model. See --help.

The outside model reads unit rows propagated two hops, and its C is chosen on validation data.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from typer import Option

import redress_jax as rj
from recorded import Record, per_seed
from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.cli.main import script
from redress_jax.training.scope import Scope
from redress_jax.training.settings import Setup

STRENGTHS = (0.1, 1, 10, 100, 1000, 10_000)  # the values of C
FACTORS = (1, 100, 0.01)  # on the features


def logistic_regression(data: BenchmarkGraph, parts: dict[str, np.ndarray]) -> float:
    assert data.labels is not None
    labels = data.labels
    hop = normalize(data.adjacency + sp.eye_array(len(labels)), "l1")
    unit_rows = normalize(data.features)
    features = {part: hop[nodes] @ hop @ unit_rows for part, nodes in parts.items()}

    def accuracy(model: LogisticRegression, part: str) -> float:
        return float(model.score(features[part], labels[parts[part]]))

    models = [
        LogisticRegression(C=strength, max_iter=1000).fit(features["train"], labels[parts["train"]])
        for strength in STRENGTHS
    ]
    return accuracy(max(models, key=partial(accuracy, part="validation")), "test")


def tuned_vanilla(data: BenchmarkGraph, seed: int) -> float:
    trainer = Trainer(Trial(PreparedDataset(data, "node"), seed), "sgc", "jaccard", "tuned")
    unused = Scope(rj.jaccard_oracle(data.adjacency))  # Vanilla never asks for peers.
    model = trainer.vanilla(Setup(trainer.problem, trainer.task, unused, rate=trainer.rate))
    return trainer.task.utility(model.outputs, "test").value


def measure(data: BenchmarkGraph, seed: int) -> Record:
    parts = Trial(PreparedDataset(data, "node"), seed).task.parts
    record = {"logistic": logistic_regression(data, parts)}
    for factor in FACTORS:
        scaled = replace(data, features=np.float32(factor) * data.features)
        record[f"times {factor:g}"] = tuned_vanilla(scaled, seed)
    return record


def baseline(
    dataset: Annotated[str, Option(help="Comma-separated names.")] = "cs,phy,cora,citeseer",
    seed: Annotated[str, Option(help="Comma-separated seeds.")] = "0,1,2",
    out: Annotated[Path, Option(help="Folder of result records.")] = Path("runs/reproduce"),
) -> None:
    """Measure both on each dataset, with the features also scaled by 100 and by 0.01."""
    for name in dataset.split(","):
        records = per_seed(out / "baseline", name, seed, partial(measure, rj.load_dataset(name)))
        means = {key: np.mean([record[key] for record in records]) for key in records[0]}
        print(name, ", ".join(f"{key}: {mean:.1%}" for key, mean in means.items()))


if __name__ == "__main__":
    script(baseline)
