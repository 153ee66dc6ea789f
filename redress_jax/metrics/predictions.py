"""A model's outputs with their meaning: the score, the decision, and which one is favourable.

Nothing is guessed here. `files/outputs/meaning.py` settles what a user's outputs stand for, and a
`DecisionRule` then says where the decision falls and which end is good.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from redress_jax.common.checks import check_number
from redress_jax.common.spelling import NUMBER, canonical, spelled_as
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.utility import UtilityFigures

Kind = Literal["score", "probabilities", "embedding", "lists"]
LARGEST_OUTPUT = 1e150  # Beyond it, a variance overflows.

_GOOD = "approved approve accepted accept granted admitted hired good pass passed repaid"
_BAD = "denied deny rejected reject declined refused bad fail failed default defaulted fraud"
GOOD_NEWS = frozenset(_GOOD.split())
BAD_NEWS = frozenset(_BAD.split())
BY_WORDS = "words"  # as `favourable`: the classes' own words must tell, or the call is refused
_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0}


@dataclass(frozen=True, eq=False)
class Predictions:
    """Finite float64 `values` [people, columns], and how to read them.

    With two classes the score is the probability of `positive`, or else of the second. `classes`
    names the columns' classes, where they are known. "lists" are the numbers of each person's ten
    best candidates, with -1 for none.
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
    # The model's own decisions, coded as `decisions` are, where no threshold gives them.
    own_decisions: np.ndarray | None = None
    decision_column: str | None = None  # from which those were read

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))
        if not max(self.values.max(), -self.values.min()) <= LARGEST_OUTPUT:
            raise InputError(f"Outputs must be numbers within ±{LARGEST_OUTPUT:g}. Rescale them.")
        if self.score is None and (self.threshold is not None or self.top_share or self.favourable):
            raise InputError(
                "`threshold`, `top_share` and `favourable` need one score or two probabilities "
                f"that sum to 1, but the outputs have {self.values.shape[1]} columns. Choose the "
                "score with `output_columns`, or give probabilities and a class as `positive`."
            )

    @property
    def score(self) -> np.ndarray | None:
        is_binary = self.kind == "probabilities" and self.values.shape[1] == 2
        if is_binary or self.kind == "score":
            return self.values[:, self.score_column]
        return None

    @property
    def score_column(self) -> int:
        if self.classes and self.positive in self.classes:
            return self.classes.index(self.positive)
        return -1

    @property
    def score_class(self) -> str | None:
        """The class that a high score stands for, if known."""
        if not self.classes or self.score is None:
            return None
        return self.classes[self.score_column]

    @cached_property
    def is_probability(self) -> bool:
        values = self.values
        # One column that sums to 1 over many people, as PageRank does, holds no probabilities.
        sums_to_one = len(values) > 10 and abs(values.sum() - 1) < 1e-3
        is_shares = self.kind == "score" and sums_to_one
        if self.kind in ("embedding", "lists") or self.is_regression or is_shares:
            return False
        return bool(values.min() >= 0 and values.max() <= 1)

    @cached_property
    def cut(self) -> float | None:
        """The threshold in force. Only a probability has a natural one."""
        if self.own_decisions is not None:
            return None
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
        if self.own_decisions is not None:
            return self.own_decisions
        if self.score is not None:
            return None if self.cut is None else (self.score >= self.cut).astype(np.intp)
        return self.values.argmax(axis=1) if self.kind == "probabilities" else None

    @cached_property
    def is_favoured(self) -> np.ndarray | None:
        if self.score is None or self.decisions is None:
            return None
        favoured_decision = 1 if self.direction > 0 else 0
        return self.decisions == favoured_decision

    def among(self, rows: np.ndarray) -> "Predictions":
        """The same outputs and decisions, of these people alone."""
        own = None if self.own_decisions is None else self.own_decisions[rows]
        threshold = self.cut if self.top_share else self.threshold
        return replace(self, values=self.values[rows], own_decisions=own, threshold=threshold)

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
    if predictions.is_regression or predictions.kind == "embedding":
        return None
    by_name = _decisions_by_name(predictions, names)
    if by_name is None:
        return None
    return np.array([*by_name, -1])[labels]  # The label -1 takes the last entry.


def _decisions_by_name(predictions: Predictions, names: Sequence[str]) -> list[int] | None:
    """The decision that each of the labels' `names` stands for; None if they do not fit."""
    if predictions.score is not None:
        positive = predictions.score_class
        if not positive and len(names) == 2:
            positive = names[-1]
        if positive not in names:
            return None
        return [int(name == positive) for name in names]
    width = predictions.values.shape[1]
    if predictions.classes is None and len(names) == width:
        return list(range(width))
    classes = predictions.classes or tuple(str(column) for column in range(width))
    if not set(names) <= set(classes):
        return None
    return [classes.index(name) for name in names]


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
            share = check_number("top_share", self.top_share, 1, ", such as 0.1 for 10%")
            if share in (0, 1):
                raise InputError(f"`top_share` must be above 0 and below 1, not {self.top_share}.")
            if self.threshold is not None:
                raise InputError("Pass `threshold` or `top_share`, not both.")

    @property
    def moves_cut(self) -> bool:
        """Whether it replaces the natural threshold."""
        return self.threshold is not None or self.top_share is not None

    @property
    def stated_end(self) -> str | None:
        """The favourable end, if the user gave it."""
        return None if self.favourable == BY_WORDS else self.favourable

    def apply(self, outputs: Predictions, labels: Categories | None = None) -> Predictions:
        """`outputs` with this rule's score, threshold and favourable end."""
        classes = labels.names if labels else ()
        if labels and labels.is_continuous:
            outputs = self._of_amounts(outputs)
            classes = ()
        outputs = self._with_score(outputs, classes)
        favourable = self.stated_end
        if outputs.score is not None:
            if outputs.classes is not None and len(outputs.classes) == 2:
                classes = outputs.classes
            favourable = self.favourable_end(outputs.score_class, classes)
        return replace(
            outputs,
            threshold=outputs.threshold if self.threshold is None else self.threshold,
            top_share=self.top_share or outputs.top_share,
            favourable=favourable or outputs.favourable,
        )

    def scored_class(self, classes: Sequence[str]) -> str:
        """Which of two classes the score stands for: `positive`, or else the higher or the last."""
        stated = self.positive_among(classes)
        if stated is not None:
            return stated
        if are_coded(classes):
            return max(classes, key=lambda name: class_code(name) or 0.0)
        last = max(classes)
        # Between two words the choice is arbitrary, which is harmless until a keyword rests on it.
        words_confirm = self.stated_end == end_by_words(last, classes)
        rests_on_choice = not words_confirm if self.stated_end else self.moves_cut
        if rests_on_choice:
            raise InputError(
                f"Is the score the probability of {min(classes)!r}, or of {last!r}? A threshold "
                "and the favourable end depend on it. Name the class with `positive`."
            )
        return last

    def favourable_end(self, scored: str | None, classes: Sequence[str]) -> str | None:
        """Whether a "high" or a "low" score for the class `scored` is good, if anything tells."""
        if self.stated_end:
            return self.stated_end
        end = end_by_words(scored, classes) if scored else None
        if end is None and self.favourable == BY_WORDS:
            raise InputError(
                "Is a high score good for a person, or a low one? The findings that you asked for "
                "depend on it. Pass `favourable='high'` or `favourable='low'`."
            )
        return end

    def positive_among(self, classes: Sequence[str]) -> str | None:
        """`positive`, spelled as it is among `classes`."""
        if self.positive is None:
            return None
        (wanted,) = spelled_as([str(self.positive).strip()], classes)
        if not classes or wanted in classes:
            return wanted
        raise InputError(f"`positive` is {wanted!r}, but the classes are {listed(classes, 12)}.")

    def _of_amounts(self, outputs: Predictions) -> Predictions:
        if outputs.kind != "score" or self.positive is not None:
            raise InputError(
                "`task='regression'` needs one column of outputs, and no `positive`. "
                "Choose it with `output_columns`."
            )
        return replace(outputs, is_regression=True)

    def _with_score(self, outputs: Predictions, labels: Sequence[str]) -> Predictions:
        """The outputs, marked with the class whose probability is the score."""
        classes = outputs.classes
        if outputs.kind == "probabilities" and classes and len(classes) == 2:
            return replace(outputs, positive=self.scored_class(classes))
        if self.positive is None:
            return outputs
        if outputs.kind == "score":
            wanted = str(self.positive_among(labels or classes or ()))
            if classes and wanted not in classes:
                raise InputError(
                    f"`positive` is {wanted!r}, but the score is named after {classes[0]!r}."
                )
            return replace(outputs, classes=(wanted,))
        if outputs.kind == "embedding":
            raise InputError(
                "`positive` needs one score, or probabilities, but these columns do not sum to 1. "
                "Turn logits into probabilities, or choose one column with `output_columns`."
            )
        if classes is None:
            raise InputError(
                "`positive` needs one score, or probabilities whose classes are known. Name each "
                "column probability_<class>, or pass `label`."
            )
        column = classes.index(str(self.positive_among(classes)))
        values = outputs.values[:, [column]]
        return replace(outputs, values=values, kind="score", classes=(classes[column],))


def class_code(name: str) -> float | None:
    """The rank of a class that is a number, an answer such as "yes", or a side such as ">50K"."""
    if fold(name) in _ANSWERS:
        return _ANSWERS[fold(name)]
    if name.startswith(("<", ">")):
        return float(name.startswith(">"))
    return float(canonical(name)) if NUMBER.fullmatch(name) else None


def are_coded(classes: Sequence[str]) -> bool:
    """Whether the classes have an order of their own, in which a score stands for the higher."""
    codes = {class_code(name) for name in classes}
    return None not in codes and len(codes) == len(classes)


def end_by_words(name: str, classes: Sequence[str]) -> str | None:
    """The good end of a score for the class `name`, if that word or its only alternative tells."""
    if fold(name) in GOOD_NEWS:
        return "high"
    if fold(name) in BAD_NEWS:
        return "low"
    others = [fold(other) for other in classes if other != name]
    if len(others) == 1 and others[0] in GOOD_NEWS:
        return "low"
    if len(others) == 1 and others[0] in BAD_NEWS:
        return "high"
    return None
