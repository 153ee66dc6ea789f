"""Tuned vanilla SGC beside scikit-learn's logistic regression, which is the same model.

The outside model reads unit rows propagated two hops, and its C is chosen on validation data.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import redress_jax as rj
from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.training.scope import Scope
from redress_jax.training.settings import Setup
from studies.records import Record, Records, markdown, percent

CASES = ("cs", "phy", "cora", "citeseer")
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


def measure(data: Path, case: str, seed: int) -> Record:
    graph = rj.load_dataset(case, data_dir=data)
    parts = Trial(PreparedDataset(graph, "node"), seed).task.parts
    record = {"logistic": logistic_regression(graph, parts)}
    for factor in FACTORS:
        scaled = replace(graph, features=np.float32(factor) * graph.features)
        record[f"times {factor:g}"] = tuned_vanilla(scaled, seed)
    return record


def table(records: Records) -> str:
    headings = ["Data", "Seeds", "scikit-learn", "Tuned SGC", "Features times 100", "Times 0.01"]
    keys = ["logistic", *(f"times {factor:g}" for factor in FACTORS)]
    rows = [
        [case, len(runs), *(percent(runs, key) for key in keys)] for case, runs in records.items()
    ]
    return markdown(headings, rows)
