"""What a recommender chose and what its lists give people, as the parts of a training report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from redress_jax.common.keywords import spell
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.recommendations import HITS_AT, PARTNERS, count_offers
from redress_jax.metrics.trace import Trace
from redress_jax.recommend.fitting import Tried
from redress_jax.recommend.links import HeldOut
from redress_jax.recommend.shortlists import Shortlists
from redress_jax.report import plots
from redress_jax.report.alternatives import alternatives_section, offer_statements
from redress_jax.report.model_names import MODELS
from redress_jax.report.sections import Description, Section
from redress_jax.report.trade_off import TradeOff, resolution_warnings
from redress_jax.training.options import TrainOptions
from redress_jax.training.tasks.links import link_measure

Row = dict[str, Any]
GROUPS_TOLD = 8  # More would not fit a printed line or two.


def describe_recommender(
    ranker: str,
    trace: Trace,
    tried: Mapping[str, Tried],
    rows: Mapping[str, Row],
    groups: list[Row],
    options: TrainOptions,
) -> Description:
    """`rows` has the test figures of the "fair" and the "vanilla" lists, and of the "degrees"."""
    measure = link_measure(options.utility)
    budget = options.max_utility_drop
    statements = [f"{MODELS[ranker]} found the most validation links, and is vanilla."]
    image = None
    if options.method_name != "vanilla":
        trade_off = TradeOff(
            trace,
            budget,
            measure,
            "overlap gain",
            means="reordering its lists",
            bounds="lost too many hits, or narrowed the offers",
        )
        statements += [spell(trade_off.statement()), *offer_statements(rows)]
        image = plots.png(trade_off.plot())
    rankers = {
        name: {
            "validation_hits": each.hits.value,
            "hits": each.test_hits and each.test_hits.value,
            "setting": each.choice.setting,
            "popularity": each.choice.popularity,
        }
        for name, each in tried.items()
    }
    sections = [
        Section("What training chose", statements, image),
        alternatives_section(rows, measure),
        _rankers_section(rankers),
    ]
    extras = {"alternatives": rows, "rankers": rankers}
    warnings = resolution_warnings(trace.error, budget)
    ending = " and tested on held-out links"
    return with_group_offers(Description(statements, warnings, sections, extras, ending), groups)


def group_offers(
    groups: Sequence[Categories],
    lists: Mapping[str, Shortlists],
    test: HeldOut | None,
    is_two_sided: bool,
) -> list[Row]:
    """For each group and each of the `lists`: how often its people are offered, and their hits.

    Where the candidates are items, nobody of a group is offered.
    """
    rows = []
    for column in groups:
        for code, name in enumerate(column.names):
            is_member = column.codes == code
            row: Row = {"column": column.column, "name": name, "share": float(is_member.mean())}
            for side, each in lists.items():
                row[side] = {
                    "offers": None if is_two_sided else _share_of_offers(each, is_member),
                    "hits": None if test is None else _hits(each, test, is_member),
                }
            rows.append(row)
    return rows


def with_group_offers(description: Description, rows: list[Row]) -> Description:
    extras = description.extras | {"group_offers": rows}
    if not rows:
        return description._replace(extras=extras)
    titles = {"offers": "Share of offers", "hits": "Hits@50"}
    known = [key for key in titles if any(row["fair"][key] is not None for row in rows)]
    table = [
        [f"{row['column']}: {row['name']}", f"{row['share']:.1%}"]
        + [_change(row["vanilla"][key], row["fair"][key]) for key in known]
        for row in rows
    ]
    note = (
        "Vanilla → fair. A group's share of offers counts the places in everybody's ten best that "
        "go to its people. Its Hits@50 is that of their own lists."
    )
    headings = ["Group", "Share of people", *(titles[key] for key in known)]
    section = Section("Offers by group", [note], None, headings, table)
    lines = [_by_group(titles[key], key, rows) for key in known]
    return description._replace(
        statements=[*description.statements, *lines],
        sections=[*description.sections, section],
        extras=extras,
    )


def _by_group(title: str, key: str, rows: list[Row]) -> str:
    changes = [f"{row['name']} {_change(row['vanilla'][key], row['fair'][key])}" for row in rows]
    ending = " The report has the others." if len(rows) > GROUPS_TOLD else ""
    return f"{title} by group: {'; '.join(changes[:GROUPS_TOLD])}.{ending}"


def _rankers_section(rankers: Mapping[str, Row]) -> Section:
    note = "Hits@50 of each ranker, at the settings that found the most validation links."
    table = [
        [MODELS[name], f"{row['validation_hits']:.1%}", f"{row['hits']:.1%}"]
        for name, row in rankers.items()
    ]
    return Section("The rankers that were tried", [note], None, ["", "Validation", "Test"], table)


def _share_of_offers(lists: Shortlists, is_member: np.ndarray) -> float:
    offers = count_offers(lists.candidates[:, :PARTNERS], len(is_member))
    return float(offers[is_member].sum() / max(offers.sum(), 1))


def _hits(lists: Shortlists, test: HeldOut, is_member: np.ndarray) -> float | None:
    places = lists.places_of(test.linked[test.is_new & is_member[test.linked[:, 0]]])
    return float(np.mean((places > 0) & (places <= HITS_AT))) if len(places) else None


def _change(before: float | None, after: float | None) -> str:
    return "not measured" if before is None or after is None else f"{before:.1%} → {after:.1%}"
