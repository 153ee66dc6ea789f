"""A model's outputs, and how to read them: the score, the decision, and which one is favourable.

A wrong guess at the class that a score stands for, or at its good end, would name the favoured
group as the wronged one. So `interpret` warns where the first is open, and never guesses the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from redress_jax.checks import check_number
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.utility import UtilityFigures, auc
from redress_jax.spelling import spelled_as
from redress_jax.words import fold, listed

Kind = Literal["score", "probabilities", "embedding"]
LARGEST_OUTPUT = 1e150  # Beyond it, a variance overflows.

_GOOD = "approved approve accepted accept granted admitted hired good pass passed repaid"
_BAD = "denied deny rejected reject declined refused bad fail failed default defaulted fraud"
GOOD_NEWS, BAD_NEWS = frozenset(_GOOD.split()), frozenset(_BAD.split())
BY_WORDS = "words"  # as `favourable`: the classes' own words must tell, or the call is refused
_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0}


@dataclass(frozen=True, eq=False)
class Predictions:
    """Finite float64 `values` [people, columns], and how to read them.

    With two classes the score is the probability of `positive`, or else of the second. `classes`
    names the columns' classes, where they are known.
    """

    values: np.ndarray
    kind: Kind
    classes: tuple[str, ...] | None = None
    threshold: float | None = None
    favourable: str | None = None  # "high" or "low", if known
    utility: UtilityFigures | None = None  # from a caller with its own measure, such as link AUC
    top_share: float | None = None
    positive: str | None = None
    is_regression: bool = False  # whether the score predicts the label, in the label's unit
    # The figure that training chose by, if the verdict is to rest on it: "disagreement_ratio", or
    # "overlap_gain" for an embedding of links, in which those that `known` links are no candidates.
    lead: str | None = None
    known: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))
        if not max(self.values.max(), -self.values.min()) <= LARGEST_OUTPUT:
            raise InputError(f"Outputs must be numbers within ±{LARGEST_OUTPUT:g}. Rescale them.")
        if self.score is None and (self.threshold is not None or self.top_share or self.favourable):
            raise InputError(
                "`threshold`, `top_share` and `favourable` need one score or two probabilities "
                f"that sum to 1, but the outputs have {self.values.shape[1]} columns. Choose the "
                "score with `output_columns`, or a class with `positive`."
            )

    @property
    def score(self) -> np.ndarray | None:
        is_binary = self.kind == "probabilities" and self.values.shape[1] == 2
        return self.values[:, self.score_column] if is_binary or self.kind == "score" else None

    @property
    def score_column(self) -> int:
        if self.classes and self.positive in self.classes:
            return self.classes.index(self.positive)
        return -1

    @property
    def score_class(self) -> str | None:
        """The class that a high score stands for, if known."""
        return self.classes[self.score_column] if self.classes and self.score is not None else None

    @cached_property
    def is_probability(self) -> bool:
        values = self.values
        # One column that sums to 1 over many people, as PageRank does, holds no probabilities.
        is_shares = self.kind == "score" and len(values) > 10 and abs(values.sum() - 1) < 1e-3
        if self.kind == "embedding" or self.is_regression or is_shares:
            return False
        return bool(values.min() >= 0 and values.max() <= 1)

    @cached_property
    def cut(self) -> float | None:
        """The threshold in force. Only a probability has a natural one."""
        if self.threshold is not None:
            return float(self.threshold)
        if self.top_share is not None and self.score is not None:
            # Whoever ties with the last person in the top share is in it too.
            count = max(round(self.top_share * len(self.score)), 1)
            return float(np.partition(self.score, -count)[-count])
        return 0.5 if self.score is not None and self.is_probability else None

    @property
    def direction(self) -> int:
        """-1 if a lower score is known to be better for a person, and otherwise 1."""
        return -1 if self.favourable == "low" else 1

    @property
    def ends(self) -> tuple[str, str]:
        """What to call the decision that `is_favoured` marks, and the other."""
        return ("favourable", "unfavourable") if self.favourable else ("high", "low")

    @cached_property
    def decisions(self) -> np.ndarray | None:
        """1 at or above the threshold and 0 below it, or else the likeliest class's column."""
        if self.score is not None:
            return None if self.cut is None else (self.score >= self.cut).astype(np.intp)
        return self.values.argmax(axis=1) if self.kind == "probabilities" else None

    @cached_property
    def is_favoured(self) -> np.ndarray | None:
        if self.score is None or self.decisions is None:
            return None
        return self.decisions == (1 if self.direction > 0 else 0)

    def decision_names(self, rows: np.ndarray) -> np.ndarray | None:
        if self.is_favoured is not None:
            return np.where(self.is_favoured[rows], *self.ends)
        if self.decisions is None:
            return None
        names = self.classes or [f"column {index + 1}" for index in range(self.values.shape[1])]
        return np.array(names, dtype=object)[self.decisions[rows]]


def true_decisions(
    predictions: Predictions, labels: np.ndarray, names: Sequence[str]
) -> np.ndarray | None:
    """Each person's right decision, or -1 without a label; None if the labels do not fit.

    `labels` index `names`, and -1 is no label.
    """
    width = predictions.values.shape[1]
    if predictions.is_regression or predictions.kind == "embedding":
        return None
    if predictions.score is not None:
        positive = predictions.score_class or (names[-1] if len(names) == 2 else None)
        right = [int(name == positive) for name in names] if positive in names else None
    elif predictions.classes is None and len(names) == width:
        right = list(range(width))
    else:
        classes = predictions.classes or tuple(map(str, range(width)))
        right = [classes.index(name) for name in names] if set(names) <= set(classes) else None
    return None if right is None else np.array([*right, -1])[labels]


@dataclass(frozen=True)
class DecisionRule:
    """The keywords that say how outputs become decisions."""

    threshold: float | None = None
    top_share: float | None = None
    favourable: str | None = None
    positive: Any = None

    def __post_init__(self) -> None:
        if self.favourable not in (None, "high", "low", BY_WORDS):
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
        """Whether it replaces the natural threshold."""
        return self.threshold is not None or self.top_share is not None

    def favourable_end(self, scored: str | None, classes: tuple[str, ...]) -> str | None:
        """Whether a "high" or a "low" score for the class `scored` is good, if anything tells."""
        if self.favourable not in (None, BY_WORDS):
            return self.favourable
        if not (end := scored and _end_by_words(scored, classes)) and self.favourable:
            raise InputError(
                "Is a high score good for a person, or a low one? The findings that you asked for "
                "depend on it. Pass `favourable='high'` or `favourable='low'`."
            )
        return end or None

    def positive_among(self, classes: tuple[str, ...]) -> str | None:
        """`positive`, spelled as it is among `classes`."""
        if self.positive is None:
            return None
        (wanted,) = spelled_as([str(self.positive).strip()], classes)
        if not classes or wanted in classes:
            return wanted
        raise InputError(f"`positive` is {wanted!r}, but the classes are {listed(classes, 12)}.")


class Interpretation(NamedTuple):
    after: Predictions
    before: Predictions | None
    notices: list[str]
    warnings: list[str]


def interpret(
    after: Predictions,
    before: Predictions | None,
    rule: DecisionRule,
    labels: Categories | None,
    has_groups: bool = False,
) -> Interpretation:
    """Both sets of outputs under one `rule`, with what it leaves open taken from the classes."""
    sides = [after] if before is None else [after, _in_order_of(after, before)]
    if labels and labels.is_continuous:
        if after.kind != "score" or rule.positive is not None:
            raise InputError(
                "`task='regression'` needs one column of outputs, and no `positive`. "
                "Choose it with `output_columns`."
            )
        sides, labels = [replace(side, is_regression=True) for side in sides], None
    names = labels.names if labels else ()
    if rule.positive is not None:
        sides = [_for_positive(side, rule, names) for side in sides]
    notices: list[str] = []
    warnings: list[str] = []
    given = {key: getattr(rule, key) for key in ("threshold", "top_share", "favourable")}
    if sides[0].score is not None:
        if scored := _scored_class(sides, labels, warnings):
            sides = [_standing_for(side, scored, names) for side in sides]
        columns = sides[0].classes or ()
        end = rule.favourable_end(scored, columns if len(columns) == 2 else names)
        if end == "low" != rule.favourable:
            notices.append(
                f"The score is for {scored!r}, so a low one counts as favourable. If not, pass "
                "`favourable='high'`."
            )
        elif end is None and has_groups:
            warnings.append(
                f"Is a high score{f' for {scored!r}' if scored else ''} good for a person? Until "
                "you say, no group is called worse off. Pass `favourable='high'` or "
                "`favourable='low'`."
            )
        given["favourable"] = end
    elif rule.favourable == BY_WORDS:
        del given["favourable"]
    given = {key: value for key, value in given.items() if value is not None}
    sides = [replace(side, **given) for side in sides]
    return Interpretation(sides[0], sides[1] if before else None, notices, warnings)


def _in_order_of(after: Predictions, before: Predictions) -> Predictions:
    """`before`, with its classes in the order of those `after`."""
    if not (after.classes and before.classes) or sorted(after.classes) != sorted(before.classes):
        return before
    columns = [before.classes.index(name) for name in after.classes]
    return replace(before, values=before.values[:, columns], classes=after.classes)


def _for_positive(side: Predictions, rule: DecisionRule, labels: tuple[str, ...]) -> Predictions:
    """The outputs whose score is the probability of the class `rule.positive`."""
    width = side.values.shape[1]
    if side.kind == "score":
        return replace(side, classes=(str(rule.positive_among(side.classes or labels)),))
    classes = side.classes or (labels if len(labels) == width else None)
    if side.kind == "embedding" or classes is None:
        raise InputError(
            "`positive` needs one score, or probabilities whose classes are known. Name each "
            "column probability_<class>, or pass `label`."
        )
    positive = str(rule.positive_among(classes))
    if width == 2:
        return replace(side, classes=classes, positive=positive)
    column = side.values[:, [classes.index(positive)]]
    return replace(side, values=column, kind="score", classes=(positive,))


def _scored_class(
    sides: list[Predictions], labels: Categories | None, warnings: list[str]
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
    # Of two labels that are words, it is the one whose people clearly score higher.
    score, is_labelled = sides[-1].score, labels.codes >= 0
    if score is None or len(np.unique(labels.codes[is_labelled])) < 2:
        return None
    interval = auc(score[is_labelled], labels.codes[is_labelled] == 1).estimate().interval
    if interval is None or interval[0] <= 0.5 <= interval[1]:
        return None
    scored = labels.names[1 if interval[0] > 0.5 else 0]
    if scored != labels.names[-1] or _end_by_words(scored, labels.names) == "low":
        warnings.append(
            f"Which class is the score for? It is higher for people labelled {scored!r}, so that "
            "was assumed. Say so with `positive`."
        )
    return scored


def _standing_for(side: Predictions, scored: str, labels: tuple[str, ...]) -> Predictions:
    """The same outputs, with the names of their classes filled in."""
    if side.classes or side.score is None:
        return side
    if side.kind == "score":
        return replace(side, classes=(scored,))
    others = [name for name in labels if name != scored]
    return replace(side, classes=(others[0], scored)) if len(others) == 1 else side


def _end_by_words(name: str, classes: tuple[str, ...]) -> str | None:
    """The good end of a score for the class `name`, if that word or its only alternative tells."""
    others = [fold(other) for other in classes if other != name]
    if fold(name) in GOOD_NEWS | BAD_NEWS:
        return "high" if fold(name) in GOOD_NEWS else "low"
    if len(others) == 1 and others[0] in GOOD_NEWS | BAD_NEWS:
        return "low" if others[0] in GOOD_NEWS else "high"
    return None


def _code(name: str) -> float | None:
    try:
        return _ANSWERS[fold(name)] if fold(name) in _ANSWERS else float(name)
    except ValueError:
        return None


def _is_coded(classes: tuple[str, ...]) -> bool:
    """Whether classes are numbers or answers, of which the higher or "yes" is by custom scored."""
    return all(_code(name) is not None for name in classes)
