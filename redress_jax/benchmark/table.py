"""The table of a comparison: means over seeds, beside the paper's figures."""

from typing import Any, NamedTuple

import numpy as np

from redress_jax.benchmark import paper
from redress_jax.benchmark.jobs import WITHOUT_BUDGET
from redress_jax.benchmark.options import RunOptions
from redress_jax.metrics import intervals
from redress_jax.metrics.utility import UTILITIES
from redress_jax.report.text_table import TextTable
from redress_jax.training.networks.backbones import Needs
from redress_jax.training.networks.network import NETWORKS

Result = dict[str, Any]
NODE_SETS = {"train": "training nodes", "not-test": "all but the test nodes", "all": "all nodes"}
TREATMENT = {
    "disagreement": "peers' disagreement",
    "disagreement_ratio": "over random pairs'",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "calibrated log loss",
    "hits": "Hits@50",
    "overlap_gain": "overlap gain",
    "reach": "people offered",
}


class Model(NamedTuple):
    name: str
    budget: float | None  # None unless it was run at several

    def __str__(self) -> str:
        return self.name if self.budget is None else f"{self.name} at {self.budget:g}"


def spread(percents: Any) -> str:
    """The mean and, over several seeds, the standard deviation."""
    deviation = f" ± {np.std(percents, ddof=1):.2f}" if len(percents) > 1 else ""
    return f"{np.mean(percents):.2f}{deviation}"


def by_model(results: list[Result]) -> dict[Model, list[Result]]:
    """The figures of each seed, also of the models that stand beside a method in its results."""
    groups: dict[Model, dict[int, Result]] = {}
    has_several = len({result["max_utility_drop"] for result in results} - {None}) > 1
    for result in results:
        beside = dict(result.get("alternatives", {}))
        if "reference" in result:
            is_hinted = result["method"].startswith("gfairhint")
            beside = {"gfairhint" if is_hinted else "early-stopped": result["reference"], **beside}
        for name, figures in (*beside.items(), (result["method"], result)):
            is_marked = has_several and name not in WITHOUT_BUDGET
            model = Model(name, result["max_utility_drop"] if is_marked else None)
            groups.setdefault(model, {})[result["seed"]] = figures
    return {model: list(group.values()) for model, group in groups.items()}


def means(results: list[Result]) -> list[Result]:
    """Each model's mean over seeds of each figure, with its 95% interval if there are several."""
    rows = []
    for (name, budget), group in by_model(results).items():
        keys = [key for key in ("utility", "ndcg", "err", *TREATMENT) if key in group[0]]
        found = {key: intervals.mean(np.array([each[key] for each in group])) for key in keys}
        rows.append(
            {"method": name, "max_utility_drop": budget, "seeds": len(group)}
            | {key: each.value for key, each in found.items()}
            | {"intervals": {key: list(e.interval) for key, e in found.items() if e.interval}}
        )
    return rows


def comparison_table(options: RunOptions, utility: str, results: list[Result]) -> TextTable:
    cell, metric, prefix = options.cell, options.metric, "paper_" if options.is_papers else ""
    columns = {"utility": UTILITIES[utility], f"{prefix}ndcg": "NDCG@10"}
    columns |= {"shuffled_ndcg": "shuffled", "overlap": "top-10 overlap", f"{prefix}err": "ERR@10"}
    columns |= {key: title for key, title in TREATMENT.items() if key in results[0]}
    if utility == "balanced-accuracy":
        del columns["balanced_accuracy"]
    shows_paper = options.is_papers and utility == ("auc" if cell.task == "link" else "accuracy")
    headings = ["method", *columns.values(), "time"]
    if shows_paper:
        headings.append(f"paper: {UTILITIES[utility]} / {metric.upper()}@10")
    rows = []
    for model, group in by_model(results).items():
        row = [str(model), *(_cell(key, group) for key in columns)]
        row.append(f"{np.mean([each['seconds'] for each in group]):.1f} s")
        if shows_paper:
            found = paper.published(cell, metric, model.name)
            row.append(f"{found.utility:.2f} / {found.fairness:.2f}" if found else "")
        rows.append(row)
    name = "generated graph (not real data)" if cell.dataset == "generated" else cell.dataset
    seeds = ", ".join(map(str, sorted({result["seed"] for result in results})))
    title = (
        f"{name}, {cell.task} task, {cell.backbone}, {cell.oracle} oracle; "
        f"test figures in percent, seed {seeds}"
    )
    return TextTable(title, headings, rows, _notes(options, results))


def _cell(key: str, results: list[Result]) -> str:
    if key not in results[0]:
        return ""
    return spread([result[key] * (1 if key == "log_loss" else 100) for result in results])


def _notes(options: RunOptions, results: list[Result]) -> list[str]:
    cell = options.cell
    lines = [
        "Shuffled is the NDCG of outputs dealt out at random. Overlap is the share of a node's "
        "peers among its 10 nearest outputs."
    ]
    if cell.task == "link":
        lines.append(
            "Overlap gain is the share of their ten best candidates that peers have in common, "
            "less that of random pairs. People offered are those among anybody's ten."
        )
    if len({result["seed"] for result in results}) > 1:
        lines.append("± is the standard deviation over seeds. results.json has 95% intervals.")
    if cell.oracle == "cosine" and cell.task != "link":
        lines.append("The cosine oracle is on features propagated two hops; raw-cosine's are not.")
    if getattr(NETWORKS[cell.task].get(cell.backbone), "needs", Needs()).oracle:
        lines.append(
            f"{cell.backbone} sees the oracle when it predicts; the paper's backbones do not."
        )
    if options.is_papers:
        lines.append("NDCG and ERR follow the paper's conventions.")
        if reason := paper.why_not_comparable(cell):
            lines.append(f"The paper's fairness figures are not comparable here: {reason}.")
    if lonely := max(result.get("nodes_without_peers", 0) for result in results):
        fate = "count as 0" if options.is_papers else "are left out"
        lines.append(f"Up to {lonely:,} nodes have no similar peer, and {fate}.")
    if any("reference" in result for result in results):
        lines.append("early-stopped is the vanilla model that the budget is held against.")
    for key, nodes in NODE_SETS.items():
        if methods := dict.fromkeys(r["method"] for r in results if r["fair_nodes"] == key):
            lines.append(f"{', '.join(methods)}: the oracle is applied to {nodes}.")
    return lines
