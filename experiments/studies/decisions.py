"""`train` on graphs with classes, beside smoothing over peers at equal accuracy."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import redress_jax as rj
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.training.scope import Scope, make_disagreement
from redress_jax.training.smoothing import STRENGTHS, smoothed
from studies.records import Record, Records, change, markdown, mean_of

CASES = ("cs", "phy", "cora", "citeseer")


def measure(data: Path, case: str, seed: int) -> Record:
    """`train` with its defaults, and its own vanilla model smoothed at each strength."""
    prepared = PreparedDataset(rj.load_dataset(case, data_dir=data), "node")
    features = prepared.features
    adjacency = prepared.dataset.adjacency
    labels = prepared.dataset.labels
    assert labels is not None
    result = rj.train(features, adjacency, label=labels, seed=seed)

    network = replace(result.model.predictor, params=result.vanilla_params)  # type: ignore[type-var]
    vanilla = replace(result, model=replace(result.model, predictor=network))
    probabilities = rj.predict(vanilla, features, adjacency).filter(like="probability").to_numpy()
    test = result.report.lookup.records.findings.peers.among
    scope = Scope(result.report.lookup.similarity.oracle.prepare())
    disagreement = make_disagreement(scope, test, len(test))
    curve = []
    for strength in (*STRENGTHS, 0):
        decided = smoothed(np.log(probabilities), scope, strength).argmax(axis=1)
        accuracy = float((decided == labels)[test].mean())
        curve.append([accuracy, disagreement(decided).peers])
    found = result.report.summary["alternatives"]
    return {"fair": found["fair"], "vanilla": found["vanilla"], "curve": curve}


def smoothing_at_equal_accuracy(runs: list[Record]) -> float:
    """Its disagreement on its mean curve, which begins with the strongest smoothing.

    A point counts only if no stronger one is as accurate. Beyond the most accurate point, the
    figure is that point's.
    """
    accuracy, disagreement = np.mean([run["curve"] for run in runs], axis=0).T
    best_so_far = np.maximum.accumulate(accuracy)
    counts = np.r_[True, accuracy[1:] > best_so_far[:-1]]
    wanted = mean_of(runs, "fair", "utility")
    return float(np.interp(wanted, accuracy[counts], disagreement[counts]))


def table(records: Records) -> str:
    rows = []
    for case, runs in records.items():
        ours = [change(runs, "utility"), change(runs, "disagreement")]
        rows.append([case, len(runs), *ours, f"{100 * smoothing_at_equal_accuracy(runs):.1f}"])
    return markdown(["Data", "Seeds", "Accuracy", "Peers' disagreement", "Smoothing's"], rows)
