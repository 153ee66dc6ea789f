"""Result records gathered by run, with means over seeds."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphs.plan import STUDIES
from graphs.records import read_study
from redress_jax.benchmark.options import RunOptions
from studies.records import Record


class Runs(NamedTuple):
    """One run's results, a record per seed."""

    records: list[Record]

    def values(self, key: str) -> np.ndarray:
        """A figure of each seed, in percent."""
        return 100 * np.array([record[key] for record in self.records])

    def mean(self, key: str) -> float:
        return float(self.values(key).mean())

    def figure(self, key: str) -> str:
        """The mean, or nothing if the records lack it."""
        if any(key not in record for record in self.records):
            return ""
        return f"{self.mean(key) / 100:.3f}" if key == "log_loss" else f"{self.mean(key):.1f}"

    def on_seeds_of(self, other: "Runs") -> "Runs":
        seeds = {record["seed"] for record in other.records}
        return Runs([record for record in self.records if record["seed"] in seeds])

    def inner(self, key: str) -> "Runs":
        return Runs([record[key] for record in self.records])


class Summary:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs: dict[str, Runs] = {}
        self.records = [record for study in STUDIES for record in read_study(folder, study)]
        for record in self.records:
            runs = self._runs.setdefault(_key(record["settings"], record["method"]), Runs([]))
            # Two studies may hold the same run.
            if all(other["seed"] != record["seed"] for other in runs.records):
                runs.records.append(record)

    def find(self, settings: RunOptions, method: str) -> Runs | None:
        return self._runs.get(_key(settings.to_json(), method))


def _key(settings: Record, method: str) -> str:
    return json.dumps([settings, method], sort_keys=True)
