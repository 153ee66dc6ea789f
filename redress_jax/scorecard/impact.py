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
    has_decisions = not sample.is_score or len(sample.thresholds) == 1
    before = 1.0 * sample.decisions(given) if has_decisions else given
    after = 1.0 * sample.decisions(results) if has_decisions else results

    if sample.is_score:
        raised = _swapped(outcomes[after > before])
        lowered = _swapped(outcomes[after < before])
    else:
        is_changed = (after != before).any(axis=1)
        raised = _swapped((outcomes * after).sum(axis=1)[is_changed])
        lowered = _swapped((outcomes * before).sum(axis=1)[is_changed])
    moved = _most_moved(segments, before, after, outcomes)
    largest = float(np.abs(results - given).max())
    return Impact(len(given), has_decisions, moved, raised, lowered, largest)


def _swapped(outcomes: np.ndarray) -> Swapped:
    return Swapped(len(outcomes), float(outcomes.mean()) if len(outcomes) else np.nan)


def _most_moved(
    segments: Segments, before: np.ndarray, after: np.ndarray, outcomes: np.ndarray
) -> list[Moved]:
    old = segments.means(before)
    new = segments.means(after)
    truths = segments.means(outcomes)
    moved = []
    for place, segment in enumerate(segments.listed):
        output = int(np.abs(new[place] - old[place]).argmax())
        figures = (float(each[place, output]) for each in (old, new, truths))
        moved.append(Moved(segment, output, *figures))
    moved.sort(key=lambda each: each.after - each.before)
    falls = [each for each in moved[:SHOWN] if each.after < each.before]
    rises = [each for each in moved[-SHOWN:] if each.after > each.before]
    return falls + rises
