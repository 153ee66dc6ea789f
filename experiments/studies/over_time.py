"""`train` with its defaults on CollegeMsg and Bitcoin OTC, as SNAP publishes them."""

from pathlib import Path

import redress_jax as rj
from studies.records import Record, Records, change, data_file, markdown, percent

# Each file, and the position of its times.
CASES = {"collegemsg": ("CollegeMsg.txt", 3), "bitcoin-otc": ("soc-sign-bitcoinotc.csv", 4)}
FIGURES = {"hits": "Hits@50", "overlap_gain": "Overlap gain", "reach": "Offered"}


def measure(data: Path, case: str, seed: int) -> Record:
    name, column = CASES[case]
    result = rj.train(edges=data_file(data, name), edge_time=column, seed=seed)
    return result.report.summary["time"]["mean"]


def table(records: Records) -> str:
    rows = []
    for case, runs in records.items():
        ours = [change(runs, figure) for figure in FIGURES]
        rows.append([case, len(runs), *ours, percent(runs, "degrees", "hits")])
    return markdown(["Data", "Seeds", *FIGURES.values(), "Hits@50 by degrees alone"], rows)
