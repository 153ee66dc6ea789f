"""Time a cold `redress-jax audit` of bail beside FAISS's two exact searches.

    python experiments/benchmark_audit.py path/to/bail.csv
    python experiments/benchmark_audit.py --generated 1000000
    python experiments/benchmark_audit.py --tied 4500

The second form audits generated people with 64 features,
with two sets of 16 outputs each, and reports time and memory alone. The third audits a table of
12 distinct people with so many rows, then with ten times as many, once everything is compiled.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.timing import cold_command, cold_run, side_by_side

K = 10
IMPORTS = "import redress_jax.cli.main, redress_jax.api.audit, jax; jax.devices()"


def faiss_seconds(features: np.ndarray, scores: np.ndarray) -> list[float]:
    if not find_spec("faiss"):
        return []
    import faiss

    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    seconds = []
    for index, points in ((faiss.IndexFlatIP(unit.shape[1]), unit), (faiss.IndexFlatL2(1), scores)):
        start = time.perf_counter()
        index.add(points)
        index.search(points, K + 1)
        seconds.append(time.perf_counter() - start)
    return seconds


def time_bail(nodes: Path, folder: Path, repeats: int) -> None:
    from sklearn.linear_model import LogisticRegression

    from redress_jax.files.people.reading import read_dataset
    from redress_jax.files.people.roles import Columns

    people = read_dataset(nodes, Columns(label="RECID", group="WHITE", drop="TIME")).with_features()
    assert people.labels is not None
    model = LogisticRegression().fit(people.features, people.labels.codes)
    scores = model.predict_proba(people.features)[:, 1:].astype(np.float32)
    np.savetxt(folder / "scores.csv", scores, fmt="%.9g", header="score", comments="")
    flags = ["--label", "RECID", "--group", "WHITE", "--drop", "TIME", "--favourable", "low"]
    files = ["--nodes", nodes, "--outputs", folder / "scores.csv", "--out", folder / "audit"]
    runs = [
        (
            *cold_command("audit", *files, *flags),
            cold_run("-c", IMPORTS)[0],
            *faiss_seconds(people.features, scores),
        )
        for _ in range(repeats)
    ]
    audit, peak, start_up, *searches = map(statistics.median, zip(*runs, strict=True))
    print(f"Medians of {repeats} runs on {len(people):,} people")
    print(f"audit {audit:.2f} s, peak {peak:.2f} GiB")
    print(f"start-up {start_up:.2f} s")
    if not searches:
        print("FAISS skipped: not installed")
        return
    print(f"FAISS {searches[0]:.2f} s (features) + {searches[1]:.2f} s (scores)")
    print(f"(audit - start-up) / FAISS = {(audit - start_up) / sum(searches):.2f}")


def time_generated(size: int, folder: Path) -> None:
    random = np.random.default_rng(0)
    features = random.standard_normal((size, 64), np.float32)
    np.save(folder / "nodes.npy", features)
    for name, noise in (("before", 0.5), ("outputs", 0.25)):
        noisy = features[:, :16] + noise * random.standard_normal((size, 16), np.float32)
        np.save(folder / f"{name}.npy", noisy)
    files = [f"--{name}={folder / name}.npy" for name in ("nodes", "outputs", "before")]
    seconds, peak = cold_command("audit", *files, "--out", folder / "audit")
    summary = json.loads((folder / "audit" / "summary.json").read_text())
    print(f"{summary['nodes_audited']:,} of {size:,} people: {seconds:.1f} s, peak {peak:.2f} GiB")
    print(summary["change"]["verdict_text"])


def time_tied(size: int, repeats: int) -> None:
    import pandas as pd

    import redress_jax as rj

    def audit_of(rows: int) -> Callable[[], object]:
        random = np.random.default_rng(0)
        kinds = {"job": list("abcd"), "band": list("xyz"), "sex": ["f", "m"]}
        people = pd.DataFrame({name: random.choice(each, rows) for name, each in kinds.items()})
        scores = random.random(rows)
        return lambda: rj.audit(scores, people, group="sex", sample=rows).summary

    times = side_by_side({f"{rows:,}": audit_of(rows) for rows in (size, 10 * size)}, repeats)
    few, many = (each["seconds"] for each in times.values())
    print(
        f"{' and '.join(times)} rows: {few:.2f} s and {many:.2f} s, {many / few:.1f} times as long"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("bail", nargs="?", type=Path, help="bail.csv")
    source.add_argument("--generated", type=int, metavar="PEOPLE")
    source.add_argument("--tied", type=int, metavar="ROWS")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.bail:
            time_bail(arguments.bail, Path(folder), arguments.repeats)
        elif arguments.tied:
            time_tied(arguments.tied, arguments.repeats)
        else:
            time_generated(arguments.generated, Path(folder))


if __name__ == "__main__":
    main()
