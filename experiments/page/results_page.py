"""Writing the results page and its plots from result records."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from graphs import paper_tables, plan, tuned_tables
from graphs.summary import Summary
from redress_jax.benchmark import paper
from redress_jax.benchmark.options import RunOptions
from redress_jax.common.atomic import write_text
from redress_jax.report import plots
from redress_jax.version import __version__
from studies import records, scorecard

SWEEPS = ("gamma", "k")  # each names a study and the setting that it varies


def write_page(folder: Path, page: Path) -> None:
    summary = Summary(folder)
    drawn = [name for name in SWEEPS if _draw_sweep(summary, name, page.parent / "images")]
    write_text(page, render(summary, drawn))


def render(summary: Summary, sweeps: list[str]) -> str:
    # Markdown from the project's own records, so there is nothing to escape.
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found = {name: records.read_records(summary.folder, name) for name in records.NAMES}

    def study_table(name: str) -> str:
        return records.study_named(name).table(found[name])

    templates.filters["reason"] = paper.why_not_comparable
    return templates.get_template("results.md.jinja").render(
        summary=summary,
        sweeps=sweeps,
        version=__version__,
        paper=paper,
        plan=plan,
        tables=paper_tables,
        tuned=tuned_tables,
        study=study_table,
        beside_layer=scorecard.beside_layer(found["scorecard"], found["layer"]),
        markdown=records.markdown,
    )


def _draw_sweep(summary: Summary, name: str, folder: Path) -> bool:
    curves, baselines = {}, {}
    for cell in plan.SWEPT_CELLS:
        found = {
            getattr(settings, name): summary.find(settings, method)
            for settings, method in plan.STUDIES[name]()
            if settings.cell == cell
        }
        swept = {value: runs for value, runs in found.items() if runs}
        if len(swept) < 2:
            continue
        vanilla = summary.find(RunOptions(cell), "vanilla")
        utility = "AUC" if cell.task == "link" else "accuracy"
        for key, heading in (("paper_ndcg", "NDCG@10"), ("utility", utility)):
            curves[str(cell), heading] = {value: runs.values(key) for value, runs in swept.items()}
            if vanilla:
                baselines[str(cell), heading] = vanilla.mean(key)
    if curves:
        plots.save(_sweep_figure(name, curves, baselines), folder / f"sweep-{name}.png")
    return bool(curves)


def _sweep_figure(
    name: str,
    curves: Mapping[tuple[str, str], Mapping[float, np.ndarray]],
    baselines: Mapping[tuple[str, str], float],
) -> Figure:
    """A panel per (cell, figure): the mean and standard deviation over seeds against `name`.

    `curves` holds two figures per cell, in order; `baselines` holds vanilla's, where known.
    """
    figure = Figure((4.6 * len(curves) / 2, 5.4), layout="constrained")
    panels = figure.subplots(2, len(curves) // 2, sharex=True, squeeze=False).T.ravel()
    for place, (axes, (key, curve)) in enumerate(zip(panels, curves.items(), strict=True)):
        steps = sorted(curve)
        mean = np.array([curve[step].mean() for step in steps])
        deviation = np.array([curve[step].std(ddof=len(curve[step]) > 1) for step in steps])
        colour = plots.ORANGE if place % 2 else plots.BLUE
        axes.plot(steps, mean, "o-", color=colour, label="REDRESS")
        axes.fill_between(steps, mean - deviation, mean + deviation, color=colour, alpha=0.18, lw=0)
        if key in baselines:
            axes.axhline(baselines[key], color=plots.GREY, ls="--", label="vanilla")
        axes.set(xscale="log", ylabel=f"{key[1]}, %")
        axes.set(**({"xlabel": name} if place % 2 else {"title": key[0]}))
        if max(steps) / min(steps) < 1000:
            axes.set_xticks(steps, [f"{step:g}" for step in steps])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(frameon=False)
        plots.style_axes(axes)
    return figure
