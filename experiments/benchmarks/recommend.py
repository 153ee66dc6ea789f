"""Training a recommender for users and items, and listing everybody's ten best."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import redress_jax as rj
from benchmarks.timing import in_new_process, peak_gib

Record = dict[str, Any]
USERS = 100_000
ITEMS = 20_000
ROWS = 2_000_000
TASTES = 200


def users_and_items(repeats: int) -> Record:
    """One run of each verb, from a file of generated plays."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _generated_plays().to_csv(folder / "plays.csv", index=False)
        trained = in_new_process(_train, folder)
        predicted = in_new_process(_predict, folder)
    return {"users": USERS, "items": ITEMS, "rows": ROWS, "train": trained, "predict": predicted}


def _generated_plays() -> pd.DataFrame:
    """Users' activity and items' popularity have long tails. Half of all plays follow a taste."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 0.8, USERS)
    others = rng.choice(USERS, ROWS - USERS, p=activity / activity.sum())
    users = np.concatenate([np.arange(USERS), others])
    popularity = 1 / (np.arange(ITEMS) + 20)
    items = rng.choice(ITEMS, ROWS, p=popularity / popularity.sum())
    liked = items - items % TASTES + users % TASTES
    items = np.where(rng.random(ROWS) < 0.5, liked, items)
    return pd.DataFrame({"user": users, "item": items})


def _train(folder: Path) -> Record:
    result = rj.train(edges=folder / "plays.csv", bipartite=True, out=folder / "model")
    figures = result.report.summary["alternatives"]
    found = {side: figures[side] for side in ("vanilla", "fair")}
    return _cost() | found | {"ranker": result.params["ranker"], "steps": result.params["steps"]}


def _predict(folder: Path) -> Record:
    rj.predict(folder / "model", edges=folder / "plays.csv", top=10, out=folder / "offers.csv")
    return _cost()


def _cost() -> Record:
    return {"cpu_seconds": time.process_time(), "peak_gib": peak_gib()}
