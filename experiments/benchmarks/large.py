"""Whole commands on many generated people, from CSV files to their reports."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.sparse as sp
from scipy.special import expit

from benchmarks.timing import cold_run, in_new_process, peak_gib
from redress_jax.benchmark.generated import generate

Record = dict[str, Any]
FEATURES, CLASSES, EDGES_EACH = 64, 6, 10
JUDGED, PEERS = 5000, 10
FRESH_SEED = 1  # The settings of batches were chosen on the graphs of seed 0.
PARTS = np.array(["train", "train", "train", "validation", "test"])


def train_on_graph(repeats: int, sizes: list[int]) -> Record:
    """`train` with its defaults, once per size."""
    return {str(size): _train(size) for size in sizes}


def tables(repeats: int, sizes: list[int]) -> Record:
    """`train` without edges, the layer and a bounded move, for two classes; once per size."""
    return {str(size): _table_commands(size) for size in sizes}


def _table_commands(size: int) -> Record:
    data, records = generate(size, size, FEATURES, 2, hard=True), {}
    # The user's model is linear, and heeds something that the oracle does not see.
    lean = data.features[data.labels == 1].mean(axis=0) - data.features.mean(axis=0)
    logits = (data.features - data.features.mean(axis=0)) @ lean
    logits = logits / logits.std() + np.random.default_rng(0).normal(
        np.asarray(data.labels) - 0.5, 1
    )
    with tempfile.TemporaryDirectory() as scratch:
        people, scores, out = (Path(scratch) / name for name in ("people.csv", "scores.csv", "out"))
        write_people(people, data.features, data.labels)
        write_csv(scores, score=expit(logits))
        flags = ("--nodes", people, "--label", "label", "--split", "split")
        columns = ",".join(f"x{place}" for place in range(FEATURES))
        layer = ("--outputs", scores, "--model-columns", columns)
        written = ("--model", out / "layer", "--out", out / "repaired.csv")
        commands = {
            "train": ("train", *flags, "--out", out / "train"),
            "layer": ("repair", *flags, *layer, *written),
        }
        for name, command in commands.items():
            records[name] = run_command(*command)
            records[name] |= _figures(json.loads((out / name / "summary.json").read_text()))
        return records | {"repair": in_new_process(_repair, people, scores)}


def _repair(people: Path, scores: Path) -> Record:
    """From Python, since the command writes no summary."""
    import redress_jax as rj

    started, out = time.perf_counter(), scores.with_name("repaired.csv")
    summary = rj.repair(scores, people, label="label", split="split", out=out).report.summary
    times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time()}
    return times | {"peak_gib": peak_gib(), "recall": summary["index_recall"]} | _figures(summary)


def _figures(summary: Record) -> Record:
    sides = summary["before"], summary
    figures = {name: [side[name] for side in sides] for name in ("peer_gap_ratio", "disagreement")}
    return figures | {"auc": [side["utility"]["auc"] for side in sides]}


def _train(size: int) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        people, edges, out = (Path(scratch) / name for name in ("people.csv", "edges.csv", "model"))
        write_graph(size, people, edges, FRESH_SEED)
        flags = ("--nodes", people, "--edges", edges, "--label", "label", "--split", "split")
        records = Path(scratch) / "records"
        record = run_command("train", *flags, "--out", out, "--records", records)
        summary = json.loads((out / "summary.json").read_text())
        return record | {
            "training": json.loads((out / "model.json").read_text())["training"],
            "audit": {
                "accuracy": [side["utility"]["accuracy"] for side in (summary["before"], summary)],
                "ndcg": [side["ndcg"] for side in (summary["before"], summary)],
                "change": summary["change"],
            },
            **_judge(people, records / "predictions.csv"),
        }


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_command(*arguments: object) -> Record:
    before = _children_cpu_seconds()
    seconds, peak = cold_run("-m", "redress_jax", *arguments)
    cpu_seconds = _children_cpu_seconds() - before
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gib": peak}


def _judge(people: Path, predictions: Path) -> Record:
    """From the files alone, with a search of its own."""
    table = pd.read_csv(people, engine="pyarrow")
    labels, test = table.pop("label").to_numpy(), np.flatnonzero(table.pop("split") == "test")
    decided = pd.read_csv(predictions, usecols=["prediction"])["prediction"].to_numpy()
    unit = np.ascontiguousarray(table.to_numpy(np.float32))
    unit -= np.float32(table.mean())
    unit /= np.float32(table.std())
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    judged = test[:JUDGED]
    differs = np.array(
        [(decided[own] != decided[own[0]])[1:].mean() for own in _nearest(unit, judged)]
    )
    return {
        "accuracy": float((decided == labels)[test].mean()),
        "disagreement": float(differs.mean()),
        "disagreement_error": float(differs.std() / len(judged) ** 0.5),
    }


def _nearest(unit: np.ndarray, people: np.ndarray) -> Iterator[np.ndarray]:
    """Each of `people`, followed by their peers."""
    for some in np.split(people, range(100, len(people), 100)):
        for cosines in unit[some] @ unit.T:
            close = np.flatnonzero(cosines >= np.sort(cosines[::100])[-PEERS - 1])
            yield close[np.argsort(-cosines[close])[: PEERS + 1]]


def write_graph(size: int, people: Path, edges: Path, seed: int = 0) -> None:
    data = generate(size, EDGES_EACH * size, FEATURES, CLASSES, seed, hard=True)
    write_people(people, data.features, data.labels)
    upper = sp.triu(data.adjacency, format="coo")
    write_csv(edges, source=upper.row, target=upper.col)


def write_people(path: Path, features: np.ndarray, labels: Any) -> None:
    columns = {f"x{place}": column.round(4) for place, column in enumerate(features.T)}
    write_csv(path, **columns, label=labels, split=np.resize(PARTS, len(labels)))


def write_csv(path: Path, **columns: np.ndarray) -> None:
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, plain)
