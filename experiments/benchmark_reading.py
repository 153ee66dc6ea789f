"""Time and peak memory of reading a generated CSV file of people into features.

    python experiments/benchmark_reading.py

Each run is a new process, imports included.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import cold_run

READ = """
import sys
from redress_jax.files.people.roles import Columns
from redress_jax.files.people.reading import read_dataset
path, size = sys.argv[1:]
assert len(read_dataset(path, Columns(id="id")).with_features().features) == int(size)
"""


def write_people(path: Path, size: int, columns: int) -> None:
    random = np.random.default_rng(0)
    cells = {f"x{index}": random.standard_normal(size).round(5) for index in range(columns)}
    pyarrow.csv.write_csv(pa.table({"id": np.arange(size), **cells}), path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--people", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.csv"
        write_people(path, arguments.people, arguments.columns)
        print(f"{arguments.people:,} x {arguments.columns}, {path.stat().st_size / 1e6:.0f} MB")
        runs = [cold_run("-c", READ, path, arguments.people) for _ in range(arguments.repeats)]
    seconds, peaks = zip(*runs, strict=True)
    print(
        f"median {statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), "
        f"peak {statistics.median(peaks):.2f} GiB"
    )


if __name__ == "__main__":
    main()
