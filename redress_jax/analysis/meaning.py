"""Which class a score stands for, and which end of it is good news.

A wrong guess at either would name the favoured group as the wronged one. So whatever the user did
not say, and the names of the classes do not, is asked.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import auc_estimate
from redress_jax.checks import check_number
from redress_jax.errors import InputError
from redress_jax.tables.labels import Categories, canonical
from redress_jax.tables.table import fold, listed

_GOOD = "approved approve accepted accept granted admitted hired good pass passed repaid"
_BAD = "denied deny rejected reject declined refused bad fail failed default defaulted fraud"
GOOD_NEWS, BAD_NEWS = frozenset(_GOOD.split()), frozenset(_BAD.split())
_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0}


@dataclass(frozen=True)
class Meaning:
    """The keywords that say how outputs become decisions."""

    threshold: float | None = None
    top_share: float | None = None
    favourable: str | None = None
    positive: Any = None

    def __post_init__(self) -> None:
        if self.favourable not in (None, "high", "low"):
            raise InputError(f"`favourable` is 'high' or 'low', not {self.favourable!r}.")
        if self.threshold is not None and not np.isfinite(self.threshold):
            raise InputError(f"`threshold` must be a finite number, not {self.threshold}.")
        if self.top_share is not None:
            if check_number("top_share", self.top_share, 1, ", such as 0.1 for 10%") in (0, 1):
                raise InputError(f"`top_share` must be above 0 and below 1, not {self.top_share}.")
            if self.threshold is not None:
                raise InputError("Pass `threshold` or `top_share`, not both.")

    @property
    def moves_cut(self) -> bool:
        return self.threshold is not None or self.top_share is not None

    def positive_among(self, classes: tuple[str, ...]) -> str | None:
        """`positive`, spelled as it is among `classes`."""
        if self.positive is None:
            return None
        wanted = canonical(str(self.positive).strip())
        matches = [name for name in classes if name == wanted or fold(name) == fold(wanted)]
        if classes and not matches:
            raise InputError(
                f"`positive` is {wanted!r}, but the classes are {listed(classes, 12)}."
            )
        return wanted if wanted in matches or not matches else matches[0]


class Interpretation(NamedTuple):
    after: Outcomes
    before: Outcomes | None
    notices: list[str]
    warnings: list[str]


def interpret(
    after: Outcomes,
    before: Outcomes | None,
    meaning: Meaning,
    labels: Categories | None,
    has_groups: bool = False,
) -> Interpretation:
    """Both sets of outputs, read in one way."""
    if labels and labels.are_amounts:
        if after.kind != "score" or meaning.positive is not None:
            raise InputError(
                "`task='regression'` needs one column of outputs, and no `positive`. "
                "Choose it with `output_columns`."
            )
        after, before = (side and replace(side, is_amount=True) for side in (after, before))  # type: ignore[assignment]
        labels = None
    names = labels.names if labels else ()
    before = before and _in_order_of(after, before)
    sides = [_for_class(side, meaning, names) for side in (after, before) if side is not None]
    notices: list[str] = []
    warnings: list[str] = []
    if sides[0].score is not None and (scored := _scored_class(sides, labels, warnings)):
        sides = [_standing_for(side, scored, names) for side in sides]
        has_both = len(sides[0].classes or ()) == 2
        classes = (sides[0].classes if has_both else names) or (scored,)
        is_chosen, news = meaning.positive is not None, _news(scored, classes)
        if has_both and not is_chosen and _is_coded(classes):
            news = -1 if _is_lower(scored, classes) else 1  # as if the columns were sorted
        is_open = not (meaning.favourable or after.favourable)
        if is_open and news < 0:
            sides = [replace(side, favourable="low") for side in sides]
            notices.append(
                f"The score is for {scored!r}, so a low one counts as favourable. If not, pass "
                "`favourable='high'`."
            )
        elif is_open and has_groups and not (news or is_chosen or _is_coded(classes)):
            warnings.append(
                f"Is {scored!r} good for a person? That was assumed, and it decides which group is "
                "at a disadvantage. Say so with `favourable='high'`, or pass `favourable='low'`."
            )
    given = {key: value for key, value in vars(meaning).items() if value is not None}
    given.pop("positive", None)
    sides = [replace(side, **given) for side in sides]
    return Interpretation(sides[0], sides[1] if before else None, notices, warnings)


def _in_order_of(after: Outcomes, before: Outcomes) -> Outcomes:
    """`before`, with its classes in the order of those `after`."""
    if not (after.classes and before.classes) or sorted(after.classes) != sorted(before.classes):
        return before
    columns = [before.classes.index(name) for name in after.classes]
    return replace(before, values=before.values[:, columns], classes=after.classes)


def _for_class(outcomes: Outcomes, meaning: Meaning, labels: tuple[str, ...]) -> Outcomes:
    """The outputs whose score is the probability of `positive`."""
    if meaning.positive is None:
        return outcomes
    width = outcomes.values.shape[1]
    if outcomes.kind == "score":
        positive = meaning.positive_among(outcomes.classes or labels)
        return replace(outcomes, classes=(str(positive),))
    classes = outcomes.classes or (labels if len(labels) == width else None)
    if outcomes.kind == "embedding" or classes is None:
        raise InputError(
            "`positive` needs one score, or probabilities whose classes are known. Name each "
            "column probability_<class>, or pass `label`."
        )
    positive = str(meaning.positive_among(classes))
    if width == 2:
        return replace(outcomes, classes=classes, positive=positive)
    column = outcomes.values[:, [classes.index(positive)]]
    return replace(outcomes, values=column, kind="score", classes=(positive,))


def _scored_class(
    sides: list[Outcomes], labels: Categories | None, warnings: list[str]
) -> str | None:
    """The class that the score stands for. None leaves it to custom: the last of two labels."""
    known = [name for side in sides if (name := side.score_class)]
    if len(set(known)) > 1:
        raise InputError(
            f"The outputs are for the class {known[0]!r}, and those `before` for {known[1]!r}. "
            "Pass the same class's in both."
        )
    if known or labels is None or len(labels.names) != 2 or _is_coded(labels.names):
        return known[0] if known else None
    scored = _tracked_class(sides[-1], labels)
    if scored is not None and (scored != labels.names[-1] or _news(scored, labels.names) < 0):
        warnings.append(
            f"Which class is the score for? It is higher for people labelled {scored!r}, so that "
            "was assumed. Say so with `positive`."
        )
    return scored


def _standing_for(outcomes: Outcomes, scored: str, labels: tuple[str, ...]) -> Outcomes:
    if outcomes.classes or outcomes.score is None:
        return outcomes
    if outcomes.kind == "score":
        return replace(outcomes, classes=(scored,))
    others = [name for name in labels if name != scored]
    return replace(outcomes, classes=(others[0], scored)) if len(others) == 1 else outcomes


def _tracked_class(outcomes: Outcomes, labels: Categories) -> str | None:
    """The one of two labels whose people clearly score higher."""
    codes = labels.codes[labels.codes >= 0]
    if outcomes.score is None or len(np.unique(codes)) < 2:
        return None
    interval = auc_estimate(outcomes.score[labels.codes >= 0], codes == 1).interval
    if interval is None or interval[0] <= 0.5 <= interval[1]:
        return None
    return labels.names[interval[0] > 0.5]


def _news(name: str, classes: tuple[str, ...]) -> int:
    """1 if a class is good news, -1 if it is bad, and 0 if neither it nor its opposite says."""

    def tone(word: str) -> int:
        return (fold(word) in GOOD_NEWS) - (fold(word) in BAD_NEWS)

    others = [other for other in classes if other != name]
    return tone(name) or (-tone(others[0]) if len(others) == 1 else 0)


def _code(name: str) -> float | None:
    try:
        return _ANSWERS[fold(name)] if fold(name) in _ANSWERS else float(name)
    except ValueError:
        return None


def _is_coded(classes: tuple[str, ...]) -> bool:
    """Whether classes are numbers or answers, of which the higher or "yes" is by custom scored."""
    return all(_code(name) is not None for name in classes)


def _is_lower(name: str, classes: tuple[str, ...]) -> bool:
    return name == min(classes, key=lambda each: _code(each) or 0.0)
