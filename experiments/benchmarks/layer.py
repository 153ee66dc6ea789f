"""The fair layer on Adult, beside the boosting that it wraps, and the fit of a scorecard."""

import os
import pickle
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier

import redress_jax as rj
from benchmarks import peers
from benchmarks.timing import cold_run, side_by_side
from redress_jax.files.people.reading import read_dataset
from redress_jax.scorecard import fitting
from studies.layer import DATA

Record = dict[str, Any]
MOST_FITS = 3
MODEL_PEOPLE = 12_000  # of Adult, who train the model whose scores the command repairs
CARD_PEOPLE, CARD_COLUMNS = 20_000, 20


def on_adult(repeats: int) -> Record:
    """Fitting on four fifths of the people, and predicting for one of the rest."""
    table, labels, _ = _adult()
    known = len(table) * 4 // 5
    people, outcomes, newcomer = table[:known], labels[:known], table[-1:]
    boosting = HistGradientBoostingClassifier(random_state=0)
    fair = rj.FairClassifier(clone(boosting))
    calls: dict[str, Any] = {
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
        "repair_command": _repair_command(min(repeats, MOST_FITS)),
        "cpu_seconds_given_peers": _card_fits(),
    }


def _repair_command(repeats: int) -> Record:
    """The whole `repair --model` on the rest of Adult, cold, with sex as the group."""
    table, labels, groups = _adult()
    model = HistGradientBoostingClassifier(random_state=0)
    model.fit(table[:MODEL_PEOPLE], labels[:MODEL_PEOPLE])
    scores = pd.DataFrame({"score": model.predict_proba(table[MODEL_PEOPLE:])[:, 1]})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table.assign(y=labels, sex=groups)[MODEL_PEOPLE:].to_csv(folder / "p.csv", index=False)
        scores.to_csv(folder / "s.csv", index=False)
        flags = ["--nodes", folder / "p.csv", "--outputs", folder / "s.csv", "--label", "y"]
        flags += ["--group", "sex", "--model", folder / "layer", "--out", folder / "fair.csv"]
        times = [cold_run("-m", "redress_jax", "repair", *flags)[0] for _ in range(repeats)]
    return {"people": len(scores), "seconds": statistics.median(times)}


def _card_fits() -> Record:
    """The search for a layer and for a scorecard on generated people, once peers are known."""
    rng = np.random.default_rng(0)
    people = rng.normal(size=(CARD_PEOPLE, CARD_COLUMNS))
    signal = np.tanh(people) @ rng.normal(size=CARD_COLUMNS) + people[:, 0] * people[:, 1]
    labels = rng.random(CARD_PEOPLE) < expit(signal)
    groups = people[:, 2] + rng.normal(size=CARD_PEOPLE) > 0
    estimators: dict[str, Any] = {
        "fit_layer": rj.FairClassifier(HistGradientBoostingClassifier(random_state=0)),
        "fit_fair_card": rj.ScorecardClassifier(),
    }
    found: dict[str, float] = {}
    for name, estimator in estimators.items():
        with patch.object(fitting, name, partial(_timed, getattr(fitting, name), found)):
            estimator.fit(people, labels, sensitive_features=groups)
    return found


def _timed(fit: Any, found: dict[str, float], *arguments: Any) -> Any:
    started = time.process_time()
    result = fit(*arguments)
    found[fit.__name__] = time.process_time() - started
    return result


def _adult() -> tuple[Any, np.ndarray, np.ndarray]:
    return DATA["adult"].read(Path(os.environ.get("REDRESS_DATA", "")))
