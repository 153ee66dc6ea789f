"""Writing the results page and its plots from result records."""

from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from jinja2 import Environment, PackageLoader, StrictUndefined

from redress_jax.data.atomic import write_text
from redress_jax.report import plots
from redress_jax.study import paper, paper_tables, plan, plus_tables
from redress_jax.study.settings import Settings
from redress_jax.study.summary import Summary

SWEEPS = ("gamma", "k")  # each names a study and the setting that it varies
# Shown beside a cell if it falls short, by metric and cell.
CAUSES = {
    "err flickr-gae-cosine": (
        "The authors' settings for it are 50 epochs without a warm-up, at an alpha of 0.0004, "
        "so the fairness loss hardly acts."
    ),
}


def write_page(folder: Path, page: Path) -> None:
    summary = Summary(folder)
    drawn = [name for name in SWEEPS if _draw_sweep(summary, name, page.parent / "images")]
    write_text(page, render(summary, drawn))


def render(summary: Summary, sweeps: list[str]) -> str:
    # Markdown from the project's own records, so there is nothing to escape.
    templates = Environment(
        loader=PackageLoader("redress_jax.study"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["reason"] = paper.why_not_comparable
    return templates.get_template("results.md.jinja").render(
        summary=summary,
        sweeps=sweeps,
        seeds=sorted({record["seed"] for record in summary.records}),
        causes=CAUSES,
        paper=paper,
        plan=plan,
        tables=paper_tables,
        plus=plus_tables,
        markdown=_markdown,
        geometric_mean=geometric_mean,
    )


def _markdown(headings: list[object], rows: Iterable[list[str]]) -> str:
    lines = [list(map(str, headings)), ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if lines[2:] else "Not run."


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
        vanilla = summary.find(Settings(cell), "vanilla")
        utility = "AUC" if cell.task == "link" else "accuracy"
        for key, heading in (("paper_ndcg", "NDCG@10"), ("utility", utility)):
            curves[str(cell), heading] = {value: runs.values(key) for value, runs in swept.items()}
            if vanilla:
                baselines[str(cell), heading] = vanilla.mean(key)
    if curves:
        plots.save(plots.sweep(name, curves, baselines), folder / f"sweep-{name}.png")
    return bool(curves)
