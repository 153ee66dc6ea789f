"""Measure `peer` and `sage` on nodes that were wholly absent from training.

    python experiments/newcomers.py

A fifth of Coauthor CS is removed, with its edges. `train` sees the rest, and `predict` then gets
the whole graph. Runs that have a record are skipped: delete the records to measure again.
"""

import statistics
from functools import partial
from pathlib import Path

import numpy as np

import redress_jax as rj
from graphs.records import rounded
from recorded import Record, per_seed, print_header
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.cli.main import script

RECORDS = Path(__file__).parent / "results" / "newcomers"
MODELS = (("sage", "vanilla"), ("sage", "plus"), ("peer", "plus"))
FIGURES = {"accuracy": "Accuracy", "ndcg": "NDCG@10", "disagreement": "Disagreement"}


def measure(data: PreparedDataset, backbone: str, method: str, seed: int) -> Record:
    features, adjacency, labels = data.features, data.dataset.adjacency, data.dataset.labels
    assert labels is not None
    absent, present = np.split(np.random.default_rng(seed).permutation(data.size), [data.size // 5])
    graph = adjacency[present][:, present]
    options: Record = {"backbone": backbone, "method": method, "seed": seed}
    model = rj.train(features[present], graph, label=labels[present], **options)
    chances = rj.predict(model, features, adjacency).filter(like="probability").to_numpy()
    oracle, classes = data.prepared_oracle("raw-cosine", 10), chances.argmax(axis=1)
    peers = np.asarray(oracle.peers(10)[0])[absent]
    figures = {
        "accuracy": (classes == labels)[absent].mean(),
        "ndcg": rj.ndcg(chances, oracle, anchors=absent).mean(),
        "disagreement": (classes[peers] != classes[absent, None]).mean(),
        "log_loss": -np.log(chances[absent, labels[absent]]).mean(),
    }
    return {
        "version": rj.__version__,
        **options,
        **rounded({k: float(v) for k, v in figures.items()}),
    }


def study(dataset: str = "cs", seed: str = "0,1,2", records: Path = RECORDS) -> None:
    """Print the newcomers' figures, as means over seeds, in a Markdown table."""
    data = PreparedDataset(rj.load_dataset(dataset), "node")
    print_header(["Backbone", "Method", *FIGURES.values(), "Log loss"])
    for model in MODELS:
        found = per_seed(records, "-".join((dataset, *model)), seed, partial(measure, data, *model))
        cells = [f"{100 * statistics.mean(record[key] for record in found):.1f}" for key in FIGURES]
        log_loss = statistics.mean(record["log_loss"] for record in found)
        print(f"| {' | '.join([*model, *cells])} | {log_loss:.3f} |", flush=True)


if __name__ == "__main__":
    script(study)
