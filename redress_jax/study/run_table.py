"""The table that `run` prints."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from redress_jax.study import paper
from redress_jax.study.settings import Settings
from redress_jax.study.summary import Runs

Result = dict[str, Any]


def print_run(settings: Settings, utility: str, results: list[Result]) -> None:
    cell, metric = settings.cell, settings.metric
    prefix = "paper_" if settings.is_papers else ""
    rows: dict[str, list[Result]] = {}
    for result in results:
        if "reference" in result:
            rows.setdefault("early-stopped", []).append(result["reference"])
        rows.setdefault(result["method"], []).append(result)

    columns = {"utility": "AUC" if utility == "auc" else utility}
    columns |= {f"{prefix}ndcg": "NDCG@10", f"{prefix}err": "ERR@10"}
    if "probability_ndcg" in results[0] and "plus" in rows:
        columns |= {
            "probability_ndcg": "NDCG on\nprobabilities",
            "peer_agreement": "peers with\nsame class",
        }
    shows_paper = settings.is_papers and utility == ("auc" if cell.task == "link" else "accuracy")
    table = Table("method", box=box.SIMPLE_HEAD, pad_edge=False)
    papers = [f"paper: {columns['utility']}\n/ {metric.upper()}@10"] if shows_paper else []
    for heading in [*columns.values(), "time", *papers]:
        table.add_column(heading, justify="right")
    for name, group in rows.items():
        cells = [Runs(group).spread(key) for key in columns]
        cells.append(f"{np.mean([result['seconds'] for result in group]):.1f} s")
        if shows_paper and (found := paper.published(cell, metric, name)):
            cells.append(f"{found.utility:.2f} / {found.fairness:.2f}")
        table.add_row(name, *cells)

    console = Console(highlight=False, markup=False)
    # Never cut a figure short to fit a narrow window.
    console.width = max(console.width, Console(width=500).measure(table).maximum)
    seeds = sorted({result["seed"] for result in results})
    name = "generated graph (not real data)" if cell.dataset == "generated" else cell.dataset
    console.print(
        f"\n{name}, {cell.task} task, {cell.backbone}, {cell.oracle} oracle; "
        f"test figures in percent, seed {', '.join(map(str, seeds))}"
    )
    console.print(table)
    for line in _footnotes(settings, rows):
        console.print(line)


def _footnotes(settings: Settings, rows: dict[str, list[Result]]) -> list[str]:
    lines = []
    if settings.is_papers:
        lines.append("NDCG and ERR follow the paper's conventions (docs/method.md).")
        if reason := paper.why_not_comparable(settings.cell):
            lines.append(f"The paper's fairness figures are not comparable here: {reason}.")
    if lonely := max(r["nodes_without_peers"] for group in rows.values() for r in group):
        fate = "count as 0" if settings.is_papers else "are left out"
        lines.append(f"Up to {lonely:,} nodes have no similar peer, and {fate}.")
    if "plus" in rows:
        lines.append("early-stopped is the vanilla model that plus holds its budget against.")
        if settings.cell.task == "node":
            lines.append("plus applies the oracle to all nodes; redress to training nodes only.")
    return lines
