"""Train with the defaults on bail, German and NBA, and compare with vanilla on the test people.

    python experiments/people.py path/to/people

The folder holds the files as their sources publish them. Each run leaves a record, and runs that
have one are skipped: delete the records to measure again.
"""

import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax

import redress_jax as rj
from recorded import per_seed, print_header
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.training import scope

RECORDS = Path(__file__).parent / "results" / "people"
# TIME gives the label away.
BAIL = {"label": "RECID", "group": "WHITE", "drop": "TIME", "favourable": "low"}
GERMAN = {"label": "GoodCustomer", "group": "Gender"}
NBA = {"id": "user_id", "label": "SALARY", "unlabelled": -1, "group": "country"}
CASES: dict[str, tuple[str, str | None, dict[str, Any]]] = {
    "bail": ("bail.csv", "bail_edges.txt", BAIL),
    "bail-in-batches": ("bail.csv", "bail_edges.txt", BAIL),  # as if it were a large graph
    "bail-no-edges": ("bail.csv", None, BAIL),
    "german": ("german.csv", "german_edges.txt", GERMAN),
    "german-no-edges": ("german.csv", None, GERMAN),
    "nba": ("nba.csv", "nba_relationship.txt", NBA),
}
COLUMNS = {
    "auc": ("AUC, %", 100, 2),
    "accuracy": ("Accuracy, %", 100, 1),
    "peer_gap_ratio": ("Peer-gap ratio", 1, 3),
    "disagreement": ("Disagreement, %", 100, 1),
}


def measure(folder: Path, case: str, seed: int) -> dict[str, Any]:
    nodes, edges, roles = CASES[case]
    edge_file = None if edges is None else next(folder.glob(f"{edges}*"), folder / edges)
    started = time.process_time()
    with patch.object(scope, "MAX_FULL_BATCH", 0 if "batches" in case else scope.MAX_FULL_BATCH):
        summary = rj.train(folder / nodes, edge_file, seed=seed, **roles).report.summary
    return {
        "case": case,
        "seed": seed,
        "versions": {"redress_jax": rj.__version__, "jax": jax.__version__},
        "cpu_seconds": round(time.process_time() - started, 1),
        "test_people": summary["nodes_audited"],
        "vanilla": figures(summary["before"]),
        "fair": figures(summary),
    }


def figures(summary: dict[str, Any]) -> dict[str, float]:
    known = summary | summary["utility"]
    kept = {name: known[name] for name in (*COLUMNS, "log_loss")}
    return kept | {"disagreement_of_random_pairs": summary["shuffled"]["disagreement"]}


def row(case: str, records: list[dict[str, Any]]) -> str:
    def means(name: str) -> list[float]:
        return [statistics.mean(r[side][name] for r in records) for side in ("vanilla", "fair")]

    cells = [
        " → ".join(f"{scale * mean:.{digits}f}" for mean in means(name))
        for name, (_, scale, digits) in COLUMNS.items()
    ]
    before, after = means("peer_gap_ratio")
    return f"| {case} | {' | '.join(cells)} | {1 - after / before:.1%} |"


def study(
    folder: Path, seed: str = "0,1,2", case: str = ",".join(CASES), records: Path = RECORDS
) -> None:
    """Print the means over seeds as a Markdown table."""
    titles = ["Data", *(title for title, _, _ in COLUMNS.values()), "Fall of the ratio"]
    print_header(titles)
    for name in parsing.choices("case", case, CASES):
        found = per_seed(records, name, seed, partial(measure, folder, name))
        print(row(name, found), flush=True)


if __name__ == "__main__":
    script(study)
