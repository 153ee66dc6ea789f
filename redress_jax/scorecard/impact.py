"""Who pays for a change of scores: the segments that move most, and the people who are swapped."""

from typing import NamedTuple

import numpy as np

from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.segments import Segment, Segments

SHOWN = 3  # segments that lose, and as many that gain


class Moved(NamedTuple):
    """A segment's share of the high decision, or where there is no threshold its mean score."""

    segment: Segment
    output: int  # with several classes, the one whose share moved most
    before: float
    after: float
    truth: float  # its share of that label, or its mean amount


class Swapped(NamedTuple):
    people: int
    truth: float  # their share of the score's label, or their mean amount; NaN for nobody


class Impact(NamedTuple):
    """On the validation people."""

    people: int
    has_decisions: bool
    moved: list[Moved]  # from the largest fall to the largest rise
    # Those whose decision rose, and those whose decision fell. With several classes, they are all
    # whose class changed, with the share who are right after and before.
    raised: Swapped
    lowered: Swapped
    largest_move: float


def impact_of(sample: Sample, results: np.ndarray, segments: Segments) -> Impact:
    """`results` are the sample's new scores, and `segments` those of its validation people."""
    given = sample.scores[sample.validation]
    results = results[sample.validation]
    truth = sample.truth[sample.validation]
    outcomes = truth[:, None] if sample.given.is_regression else sample.outcomes
    # A score without a threshold of its own has three quartiles in its place, which decide nothing.
    has_decisions = not sample.is_score or len(sample.thresholds) == 1
    before = given
    after = results
    if has_decisions:
        before = sample.decisions(given).astype(float)
        after = sample.decisions(results).astype(float)

    if sample.is_score:
        raised = _swapped(outcomes[after > before])
        lowered = _swapped(outcomes[after < before])
    else:
        is_changed = (after != before).any(axis=1)
        is_right_after = (outcomes * after).sum(axis=1)
        is_right_before = (outcomes * before).sum(axis=1)
        raised = _swapped(is_right_after[is_changed])
        lowered = _swapped(is_right_before[is_changed])
    return Impact(
        people=len(given),
        has_decisions=has_decisions,
        moved=_most_moved(segments, before, after, outcomes),
        raised=raised,
        lowered=lowered,
        largest_move=float(np.abs(results - given).max()),
    )


def _swapped(outcomes: np.ndarray) -> Swapped:
    if not len(outcomes):
        return Swapped(people=0, truth=np.nan)
    return Swapped(people=len(outcomes), truth=float(outcomes.mean()))


def _most_moved(
    segments: Segments, before: np.ndarray, after: np.ndarray, outcomes: np.ndarray
) -> list[Moved]:
    means_before = segments.means(before)
    means_after = segments.means(after)
    truths = segments.means(outcomes)
    move_sizes = np.abs(means_after - means_before)
    moves = []
    for place, segment in enumerate(segments.listed):
        output = int(move_sizes[place].argmax())
        move = Moved(
            segment,
            output,
            before=float(means_before[place, output]),
            after=float(means_after[place, output]),
            truth=float(truths[place, output]),
        )
        moves.append(move)
    moves.sort(key=lambda move: move.after - move.before)
    falls = [move for move in moves[:SHOWN] if move.after < move.before]
    rises = [move for move in moves[-SHOWN:] if move.after > move.before]
    return falls + rises
