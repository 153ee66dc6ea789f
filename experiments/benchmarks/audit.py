"""The whole `audit` command, cold: on bail, and on many generated people."""

import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.cases import Record
from benchmarks.timing import cold_command, cold_run
from studies.records import data_file

IMPORTS = "import redress_jax.cli.main, redress_jax.api.audit, jax; jax.devices()"
BAIL_FLAGS = ("--label", "RECID", "--group", "WHITE", "--drop", "TIME", "--favourable", "low")
GENERATED_PEOPLE = 1_000_000


def whole_commands(repeats: int) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        return {"bail": _bail(Path(scratch), repeats), "generated": _generated(Path(scratch))}


def _bail(folder: Path, repeats: int) -> Record:
    """A logistic regression's scores, beside a process that only imports the same modules."""
    nodes = data_file(Path(os.environ.get("REDRESS_DATA", "")), "bail.csv")
    people = pd.read_csv(nodes)
    features = scale(people.drop(columns=["RECID", "WHITE", "TIME"]))
    model = LogisticRegression().fit(features, people.RECID)
    scores = pd.DataFrame({"score": model.predict_proba(features)[:, 1]})
    scores.to_csv(folder / "scores.csv", index=False)

    files = ["--nodes", nodes, "--outputs", folder / "scores.csv", "--out", folder / "bail"]
    turns = []
    for _ in range(repeats):
        elapsed, peak = cold_command("audit", *files, *BAIL_FLAGS)
        start_up, _ = cold_run("-c", IMPORTS)
        turns.append((elapsed, start_up, peak))
    elapsed, start_up, peak = map(statistics.median, zip(*turns, strict=True))
    return {"seconds": elapsed, "start_up_seconds": start_up, "peak_gib": peak}


def _generated(folder: Path) -> Record:
    """64 features, and two sets of 16 outputs, once."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((GENERATED_PEOPLE, 64), np.float32)
    np.save(folder / "nodes.npy", features)
    for name, noise in (("before", 0.5), ("outputs", 0.25)):
        errors = noise * rng.standard_normal((GENERATED_PEOPLE, 16), np.float32)
        np.save(folder / f"{name}.npy", features[:, :16] + errors)
    files = [f"--{name}={folder / name}.npy" for name in ("nodes", "outputs", "before")]
    elapsed, peak = cold_command("audit", *files, "--out", folder / "generated")
    return {"people": GENERATED_PEOPLE, "seconds": elapsed, "peak_gib": peak}
