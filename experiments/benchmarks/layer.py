"""The fair layer on Adult, beside the boosting that it wraps."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier

import redress_jax as rj
from benchmarks import peers
from benchmarks.timing import in_new_process, peak_gib, side_by_side
from layer import DATA
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import read_dataset

Record = dict[str, Any]
MOST_FITS = 3


def on_adult(repeats: int) -> Record:
    """Fitting on four fifths of the people, and predicting for one of the rest."""
    table, labels = _adult()
    known = len(table) * 4 // 5
    people, outcomes, newcomer = table[:known], labels[:known], table[-1:]
    boosting = HistGradientBoostingClassifier(random_state=0)
    fair = rj.FairClassifier(clone(boosting))
    calls = {
        "boosting": lambda: boosting.fit(people, outcomes),
        "boosting_and_layer": lambda: fair.fit(people, outcomes),
    }
    if search := peers.faiss_search(read_dataset(people).with_features().features, 10):
        calls["faiss"] = search
    predictions = {
        "boosting": lambda: boosting.predict_proba(newcomer),
        "boosting_and_layer": lambda: fair.predict_proba(newcomer),
    }
    return {
        "people": known,
        "fit": side_by_side(calls, min(repeats, MOST_FITS)),
        "one_prediction": side_by_side(predictions, 30 * repeats),
        "stored_bytes": len(pickle.dumps(fair)) - len(pickle.dumps(fair.estimator_)),
    }


def memory(repeats: int, sizes: list[int]) -> Record:
    """On Adult's people, drawn with replacement; a process per size."""
    return {str(size): in_new_process(_peak, size) for size in sizes}


def _peak(size: int) -> Record:
    table, labels = _adult()
    rows = np.random.default_rng(0).integers(0, len(table), size)
    rj.FairClassifier(HistGradientBoostingClassifier()).fit(table.iloc[rows], labels[rows])
    return {"peak_gib": peak_gib()}


def _adult() -> tuple[Any, np.ndarray]:
    folder = Path(os.environ.get("REDRESS_DATA", "")) / "people"
    if not any(folder.glob("adult.data*")):
        raise InputError("This case needs people/adult.data in the folder that REDRESS_DATA names.")
    return DATA["adult"].read(folder)[:2]
