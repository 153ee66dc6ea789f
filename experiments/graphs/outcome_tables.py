"""What people get, from the records of `outcomes.py`."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from graphs.paper_tables import Row
from graphs.summary import Runs

CLASS_GRAPHS = ("cs", "phy", "cora", "citeseer")
HETEROPHILOUS = (
    ("train", "sage", "accuracy"),
    ("train", "sage", "balanced-accuracy"),
    ("run", "peer", "accuracy"),
    ("run", "peer", "balanced-accuracy"),
)


def _runs(folder: Path, name: str) -> Runs | None:
    paths = sorted((folder / "outcomes").glob(f"{name}-[0-9]*.json"))
    return Runs([json.loads(path.read_text(encoding="utf-8")) for path in paths]) if paths else None


def smoothing_at(runs: Runs, utility: float) -> float:
    """Smoothing's figure at this utility, in percent, on its mean curve over the seeds.

    The curve begins with the strongest smoothing. A point counts only if no stronger one is as
    useful, and beyond the most useful point the figure is that point's.
    """
    useful, figure = runs.values("curve").mean(axis=0).T
    counts = np.r_[True, useful[1:] > np.maximum.accumulate(useful)[:-1]]
    return float(np.interp(utility, useful[counts], figure[counts]))


def _change(runs: Runs, key: str) -> str:
    return " → ".join(runs.inner(side).figure(key) for side in ("vanilla", "fair"))


def classes(folder: Path) -> Iterator[Row]:
    for name in CLASS_GRAPHS:
        if runs := _runs(folder, f"classes-{name}"):
            fair = runs.inner("fair")
            theirs = smoothing_at(runs, fair.mean("utility"))
            yield [
                name,
                *(_change(runs, key) for key in ("utility", "disagreement")),
                f"{theirs:.1f}",
                f"{fair.mean('disagreement') / theirs:.2f}",
                _change(runs, "log_loss"),
            ]


def heterophilous(folder: Path) -> Iterator[Row]:
    for verb, backbone, utility in HETEROPHILOUS:
        if runs := _runs(folder, f"heterophilous-{verb}-{backbone}-{utility}"):
            fairer = sum(each.get("verdict") == "fairer" for each in runs.records)
            yield [
                f"`{verb}` on `{backbone}`",
                utility,
                *(_change(runs, key) for key in ("utility", "balanced_accuracy")),
                _change(runs, "disagreement_ratio"),
                f"{runs.values('share_shift').max():.1f}",
                f"{fairer} of {len(runs.records)}" if verb == "train" else "",
            ]
