"""The tables of a comparison: means over seeds, in full and as a paper would print them."""

from typing import Any

import numpy as np

from redress_jax.benchmark import paper
from redress_jax.benchmark.figures import Result, by_model
from redress_jax.benchmark.options import RunOptions
from redress_jax.metrics.utility import UTILITIES
from redress_jax.report.text_table import TextTable
from redress_jax.training.networks.backbones import Needs
from redress_jax.training.networks.network import NETWORKS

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
PRINTED_TREATMENT = ("disagreement", "hits", "overlap_gain")  # No more fit across a page.
FIGURE_NAMES = {
    "ranking": "the ranking of the outputs",
    "disagreement": "the disagreement ratio",
    "overlap-gain": "the overlap gain",
}


def spread(percents: Any) -> str:
    """The mean and, over several seeds, the standard deviation."""
    text = f"{np.mean(percents):.2f}"
    if len(percents) > 1:
        deviation = np.std(percents, ddof=1)
        text += f" ± {deviation:.2f}"
    return text


def comparison_table(options: RunOptions, utility: str, results: list[Result]) -> TextTable:
    prefix = "paper_" if options.is_papers else ""
    columns = {
        "utility": UTILITIES[utility],
        f"{prefix}ndcg": "NDCG@10",
        "shuffled_ndcg": "shuffled",
        "overlap": "top-10 overlap",
        f"{prefix}err": "ERR@10",
    }
    columns |= {key: title for key, title in TREATMENT.items() if key in results[0]}
    if utility == "balanced-accuracy":
        del columns["balanced_accuracy"]
    papers_utility = "auc" if options.cell.task == "link" else "accuracy"
    shows_paper = options.is_papers and utility == papers_utility
    headings = ["method", *columns.values(), "time"]
    if shows_paper:
        headings.append(f"paper: {UTILITIES[utility]} / {options.metric.upper()}@10")

    rows = []
    for model, group in by_model(results, options.recipe).items():
        row = [str(model), *(_cell(key, group) for key in columns)]
        seconds = np.mean([result["seconds"] for result in group])
        row.append(f"{seconds:.1f} s")
        if shows_paper:
            found = paper.published(options.cell, options.metric, model.name)
            row.append(f"{found.utility:.2f} / {found.fairness:.2f}" if found else "")
        rows.append(row)
    return TextTable(_title(options, results), headings, rows, _notes(options, results))


def printed_table(options: RunOptions, utility: str, results: list[Result]) -> TextTable:
    """Utility, the ranking metric that was asked for, and what people get."""
    prefix = "paper_" if options.is_papers else ""
    columns = {
        "utility": UTILITIES[utility],
        f"{prefix}{options.metric}": f"{options.metric.upper()}@10",
    }
    columns |= {key: TREATMENT[key] for key in PRINTED_TREATMENT if key in results[0]}
    headings = [title[0].upper() + title[1:] for title in ("method", *columns.values())]
    rows = [
        [str(model), *(_cell(key, group) for key in columns)]
        for model, group in by_model(results, options.recipe).items()
    ]
    notes = [f"The recipe is {options.recipe}."]
    if len(_seeds(results)) > 1:
        notes.append("± is the standard deviation over seeds.")
    return TextTable(_title(options, results), headings, rows, notes)


def _seeds(results: list[Result]) -> list[int]:
    return sorted({result["seed"] for result in results})


def _title(options: RunOptions, results: list[Result]) -> str:
    cell = options.cell
    name = "generated graph (not real data)" if cell.dataset == "generated" else cell.dataset
    seeds = ", ".join(str(seed) for seed in _seeds(results))
    return (
        f"{name}, {cell.task} task, {cell.backbone}, {cell.oracle} oracle; "
        f"test figures in percent, seed {seeds}"
    )


def _cell(key: str, results: list[Result]) -> str:
    if key not in results[0]:
        return ""
    unit = 1 if key == "log_loss" else 100
    return spread([unit * result[key] for result in results])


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
    if len(_seeds(results)) > 1:
        lines.append("± is the standard deviation over seeds. results.json has 95% intervals.")
    if cell.oracle == "cosine" and cell.task != "link":
        lines.append("The cosine oracle is on features propagated two hops; raw-cosine's are not.")
    built_in = NETWORKS[cell.task].get(cell.backbone)
    needs = getattr(built_in, "needs", Needs())
    if needs.oracle:
        lines.append(
            f"{cell.backbone} sees the oracle when it predicts; the paper's backbones do not."
        )
    if options.is_papers:
        lines.append("NDCG and ERR follow the paper's conventions.")
        reason = paper.why_not_comparable(cell)
        if reason:
            lines.append(f"The paper's fairness figures are not comparable here: {reason}.")
    lonely = max(result.get("nodes_without_peers", 0) for result in results)
    if lonely:
        fate = "count as 0" if options.is_papers else "are left out"
        lines.append(f"Up to {lonely:,} nodes have no similar peer, and {fate}.")
    if not options.is_tuned and any("reference" in result for result in results):
        lines.append("early-stopped is the vanilla model that the budget is held against.")
    return [*lines, *_method_notes(results), _recipe_note(options)]


def _method_notes(results: list[Result]) -> list[str]:
    """What differs between the methods, apart from their terms."""
    methods_by_note: dict[str, dict[str, None]] = {}
    for result in results:
        notes = []
        if result["fair_nodes"] in NODE_SETS:
            notes.append(f"the oracle is applied to {NODE_SETS[result['fair_nodes']]}")
        figure = result.get("chosen", {}).get("select_by")
        if figure:
            notes.append(f"the model is picked by {FIGURE_NAMES[figure]} on validation data")
        if result["gamma"] is not None and "reference" in result:
            notes.append("gamma is fixed, so no budget holds")
        for note in notes:
            methods_by_note.setdefault(note, {})[result["method"]] = None
    return [f"{', '.join(methods)}: {note}." for note, methods in methods_by_note.items()]


def _recipe_note(options: RunOptions) -> str:
    if options.is_tuned:
        return "The recipe is tuned: vanilla's weight decay and epochs come from validation data."
    return (
        "The paper's recipe leaves vanilla untuned, which can flatter fairness. For a strong "
        "baseline, pass `recipe='tuned'`."
    )
