"""Time and peak memory of reading a generated CSV file of people into features.

    python experiments/benchmark_reading.py
    python experiments/benchmark_reading.py --against path/to/a/checkout/of/0.1.0

Each run is a new process, imports included. With `--against`, the two versions take turns.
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
import importlib, pathlib, sys
root, path, size = sys.argv[1:]
sys.path.insert(0, root)
(module,) = pathlib.Path(root).glob("redress_jax/*/people.py")  # Its package has been renamed.
people = importlib.import_module(f"redress_jax.{module.parent.name}.people")
assert pathlib.Path(people.__file__) == module
found = people.read_people(path, people.Columns(id="id")).with_features()
assert len(found.features) == int(size)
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
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    roots = [Path(__file__).parents[1], *filter(None, [arguments.against])]
    runs: dict[Path, list[tuple[float, float]]] = {root.resolve(): [] for root in roots}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.csv"
        write_people(path, arguments.people, arguments.columns)
        print(f"{arguments.people:,} x {arguments.columns}, {path.stat().st_size / 1e6:.0f} MB")
        for _ in range(arguments.repeats):
            for root, measured in runs.items():
                measured.append(cold_run("-c", READ, root, path, arguments.people))
    for root, measured in runs.items():
        seconds, peaks = zip(*measured, strict=True)
        print(
            f"{root}: median {statistics.median(seconds):.1f} s ({min(seconds):.1f} to "
            f"{max(seconds):.1f}), peak {statistics.median(peaks):.2f} GiB"
        )


if __name__ == "__main__":
    main()
