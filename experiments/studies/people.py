"""`train` with its defaults on bail, German and NBA with their graphs, beside vanilla."""

from pathlib import Path
from typing import Any

import redress_jax as rj
from studies.records import Record, Records, change, data_file, markdown

# TIME gives the label away.
BAIL = {"label": "RECID", "group": "WHITE", "drop": "TIME", "favourable": "low"}
GERMAN = {"label": "GoodCustomer", "group": "Gender"}
NBA = {"id": "user_id", "label": "SALARY", "unlabelled": -1, "group": "country"}
CASES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "bail": ("bail.csv", "bail_edges.txt", BAIL),
    "german": ("german.csv", "german_edges.txt", GERMAN),
    "nba": ("nba.csv", "nba_relationship.txt", NBA),
}
FIGURES = {"auc": "AUC", "accuracy": "Accuracy", "disagreement": "Peers' disagreement"}


def measure(data: Path, case: str, seed: int) -> Record:
    nodes, edges, roles = CASES[case]
    result = rj.train(data_file(data, nodes), data_file(data, edges), seed=seed, **roles)
    summary = result.report.summary
    return {
        "test_people": summary["nodes_audited"],
        "vanilla": _figures(summary["before"]),
        "fair": _figures(summary),
    }


def _figures(summary: Record) -> Record:
    known = summary | summary["utility"]
    return {name: known[name] for name in (*FIGURES, "peer_gap_ratio", "log_loss")}


def table(records: Records) -> str:
    rows = []
    for case, runs in records.items():
        ours = [change(runs, figure) for figure in FIGURES]
        rows.append([case, len(runs), f"{runs[0]['test_people']:,}", *ours])
    return markdown(["Data", "Seeds", "Test people", *FIGURES.values()], rows)
