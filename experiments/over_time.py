"""Train with the defaults on CollegeMsg and Bitcoin OTC, and compare with vanilla over time.

    python experiments/over_time.py path/to/temporal

The folder holds the files as SNAP publishes them. Each run leaves a record, and runs that have one
are skipped: delete the records to measure again.
"""

import statistics
from functools import partial
from pathlib import Path
from typing import Any

import jax

import redress_jax as rj
from recorded import per_seed, print_header
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from study.records import rounded

FORMAT_VERSION = 1
RECORDS = Path(__file__).parent / "results" / "time"
# Each file, and the position of its times.
CASES = {"collegemsg": ("CollegeMsg.txt", 3), "bitcoin-otc": ("soc-sign-bitcoinotc.csv", 4)}
FIGURES = {
    "overlap_gain": "Overlap gain",
    "hits": "Hits@50",
    "top_hits": "Hits@10",
    "utility": "AUC",
    "reach": "Offered",
}


def measure(folder: Path, case: str, seed: int) -> dict[str, Any]:
    name, column = CASES[case]
    edges = next(folder.glob(f"{name}*"), folder / name)
    found = rj.train(edges=edges, edge_time=column, seed=seed).report.summary["time"]
    # Five digits would blur the times, and `until` says the same.
    snapshots = [{k: v for k, v in row.items() if k != "last_time"} for row in found["snapshots"]]
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"redress_jax": rj.__version__, "jax": jax.__version__},
        **rounded({"case": case, "seed": seed, "mean": found["mean"], "snapshots": snapshots}),
    }


def row(case: str, records: list[dict[str, Any]]) -> str:
    def mean(side: str, name: str) -> str:
        return f"{100 * statistics.mean(record['mean'][side][name] for record in records):.1f}"

    cells = [f"{mean('vanilla', name)} → {mean('fair', name)}" for name in FIGURES]
    cells += [mean("degrees", name) for name in ("hits", "utility")]
    return f"| {case} | {' | '.join(cells)} |"


def study(
    folder: Path, seed: str = "0,1,2", case: str = ",".join(CASES), records: Path = RECORDS
) -> None:
    """Print the means over snapshots and seeds as a Markdown table."""
    titles = ["Data", *FIGURES.values(), "Hits@50 by degrees", "AUC by degrees"]
    print_header(titles)
    for name in parsing.choices("case", case, CASES):
        found = per_seed(records, name, seed, partial(measure, folder, name))
        print(row(name, found), flush=True)


if __name__ == "__main__":
    script(study)
