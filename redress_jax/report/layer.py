"""A fair layer in words: what it chose, how far it may move a person, and who pays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from redress_jax.common.keywords import spell
from redress_jax.common.words import listed
from redress_jax.metrics.predictions import Predictions
from redress_jax.report.card_plots import write_value
from redress_jax.report.card_trade_off import card_trade_off, group_statement
from redress_jax.report.sections import Section
from redress_jax.scorecard.cap import Cap
from redress_jax.scorecard.fitting import Outcome
from redress_jax.scorecard.impact import Impact, Moved, Swapped
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.segments import MIN_SEGMENT_SIZE, Segment


@dataclass(frozen=True)
class Wording:
    """How to write a segment, and the figures of these outputs."""

    given: Predictions
    classes: Sequence[str]
    dates: Collection[str]  # the columns that hold dates

    def segment(self, segment: Segment) -> str:
        if segment.category is not None:
            return f"{segment.column!r} is {segment.category!r}"
        ends = (("over", segment.low), ("up to", segment.high))
        is_date = segment.column in self.dates
        bounds = [f"{word} {write_value(end, is_date)}" for word, end in ends if np.isfinite(end)]
        return f"{segment.column!r} is {' and '.join(bounds)}"

    def figure(self, impact: Impact, moved: Moved) -> str:
        """What is measured in a segment."""
        if self.given.score is None:
            return f"the share in class {self.classes[moved.output]!r}"
        if not impact.has_decisions:
            return "the mean score"
        return f"the share of {self.given.ends[0]} decisions"

    def change(self, impact: Impact, moved: Moved) -> tuple[str, str]:
        if not impact.has_decisions:
            return f"{moved.before:.4g}", f"{moved.after:.4g}"
        if self.given.direction < 0:
            return f"{1 - moved.before:.1%}", f"{1 - moved.after:.1%}"
        return f"{moved.before:.1%}", f"{moved.after:.1%}"

    def truth(self, value: float) -> str:
        return f"{value:.4g}" if self.given.is_regression else f"{value:.1%}"

    @property
    def truth_name(self) -> str:
        if self.given.is_regression:
            return "mean true amount"
        if self.given.score is None:
            return "share truly in the class"
        return f"share labelled {self.given.score_class or self.classes[-1]!r}"


def layer_statements(
    outcome: Outcome,
    cap: Cap | None,
    unused: Sequence[str],
    options: CardOptions,
    group_keyword: str,
) -> list[str]:
    """What was chosen, which columns count, and what happened between groups."""
    found = [card_trade_off(outcome, options, "the layer").statement()]
    if cap is not None and cap.largest_move is None:
        found.append(f"Nobody's odds move by more than {cap.odds_ratio:g} times.")
    elif cap is not None:
        found.append(
            f"Nobody's score moves by more than {cap.largest_move:.4g}, which stands for "
            f"{cap.odds_ratio:g} times the odds."
        )
    if unused:
        found.append(
            f"The model was not seen to use {listed(unused, 12)}. Such columns get no points, and "
            "decide who is similar only if you name them in `oracle_columns`."
        )
    found.append(group_statement(outcome, group_keyword))
    return list(map(spell, found))


def impact_statements(impact: Impact, wording: Wording) -> list[str]:
    """The segment that loses most, and what came of the people who are swapped."""
    found = []
    for worst in _losers_first(impact, wording)[:1]:
        before, after = wording.change(impact, worst)
        found.append(
            f"Where {wording.segment(worst.segment)}, {wording.figure(impact, worst)} goes from "
            f"{before} to {after}."
        )
    return [*found, *_swap_statements(impact, wording)]


def _swap_statements(impact: Impact, wording: Wording) -> list[str]:
    if not impact.has_decisions:
        return []
    if wording.given.score is None:
        changed = f"{impact.raised.people:,} of {impact.people:,} validation people change class."
        if impact.raised.people:
            changed += (
                f" The model was right for {impact.lowered.truth:.1%} of them, and the layer is "
                f"for {impact.raised.truth:.1%}."
            )
        return [changed]
    gaining, losing = (impact.raised, impact.lowered)[:: wording.given.direction]
    return [
        f"Of {impact.people:,} validation people, {_swapped(gaining, wording)} gain the "
        f"{wording.given.ends[0]} decision, and {_swapped(losing, wording)} lose it."
    ]


def who_pays_section(impact: Impact, wording: Wording) -> Section:
    moved = _losers_first(impact, wording)
    swaps = _swap_statements(impact, wording)
    if not moved:
        note = f"No segment of {MIN_SEGMENT_SIZE} validation people or more moves."
        return Section("Who pays", [*swaps, note], is_leading=True)
    is_score = wording.given.score is not None
    rows = []
    for each in moved:
        name = wording.segment(each.segment)
        if not is_score:
            name += f": class {wording.classes[each.output]!r}"
        people = f"{each.segment.people:,}"
        rows.append([name, people, *wording.change(impact, each), wording.truth(each.truth)])
    figure = wording.figure(impact, moved[0]) if is_score else "the share in a class"
    note = f"The segments of the validation people in which {figure} moves most."
    truth = wording.truth_name[0].upper() + wording.truth_name[1:]
    headings = ["Segment", "People", "Model", "Layer", truth]
    return Section("Who pays", [*swaps, note], None, headings, rows, is_leading=True)


def impact_summary(impact: Impact) -> dict[str, Any]:
    """For summary.json, which has no infinity and no NaN."""

    def plain(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: None if isinstance(value, float) and not np.isfinite(value) else value
            for name, value in fields.items()
        }

    segments = []
    for moved in impact.moved:
        figures = moved._asdict()
        segments.append(plain(figures.pop("segment")._asdict() | figures))
    return {
        "segments": segments,
        "raised": plain(impact.raised._asdict()),
        "lowered": plain(impact.lowered._asdict()),
        "largest_move": impact.largest_move,
    }


def _losers_first(impact: Impact, wording: Wording) -> list[Moved]:
    return impact.moved[:: wording.given.direction]


def _swapped(swapped: Swapped, wording: Wording) -> str:
    if not swapped.people:
        return "none"
    return f"{swapped.people:,} ({wording.truth_name}: {wording.truth(swapped.truth)})"
