"""Whole commands in new processes, each beside its yardstick."""

import statistics
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks.cases import Record
from benchmarks.timing import cold_run, in_new_process, seconds
from redress_jax.benchmark import datasets
from redress_jax.core.arrays import full_dot

FIRST_COMMAND = ("-m", "redress_jax", "run", "--method", "vanilla,redress,plus")
CS_COMMAND = (Path(__file__).parents[1] / "run.py", "--dataset", "cs", "--backbone", "sgc")


def cs_command(repeats: int) -> Record:
    """The whole CS command with an empty cache, and again with what that run kept.

    They take turns with one product the size of its test nodes' features.
    """
    if not datasets.is_local("cs"):
        return {"skipped": "the cs dataset is not in REDRESS_DATA or the cache"}
    turns = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            cold, peak = cold_run(*CS_COMMAND, cache=Path(cache))
            second, _ = cold_run(*CS_COMMAND, cache=Path(cache))
        turns.append((cold, second, in_new_process(_product)["s"], peak))
    cold, second, product, peak = map(statistics.median, zip(*turns, strict=True))
    return {
        "seconds": cold,
        "second_run_seconds": second,
        "product_seconds": product,
        "ratio": cold / product,
        "second_run_ratio": second / product,
        "host_peak_gib": peak,
    }


def _product() -> Record:
    """By NumPy on a CPU, and else on the same device as the command."""
    left, right = np.random.default_rng(0).random((2, 15_584, 6_805), np.float32)
    if jax.default_backend() == "cpu":
        return {"s": seconds(lambda: left @ right.T)}
    return {"s": seconds(lambda: full_dot(*jax.device_put((left, right))))}


def first_command(repeats: int) -> Record:
    """The README's: with an empty cache, and again with what that run kept."""
    turns = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            turns.append([cold_run(*FIRST_COMMAND, cache=Path(cache))[0] for _ in range(2)])
    cold, second = map(statistics.median, zip(*turns, strict=True))
    return {"seconds": cold, "second_run_seconds": second}
