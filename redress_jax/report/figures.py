"""What an audit's figures are called, and how each is written.

`FIGURES` has each one's title, meaning and style of number, and `Formatter` writes them for one
summary. The functions below it name people, columns and groups alike in every report.
"""

import math
import re
from typing import NamedTuple

from redress_jax.auditing.summary import Summary
from redress_jax.metrics.intervals import Estimate


class Figure(NamedTuple):
    title: str
    style: str  # percent, number or score
    meaning: str = ""


FIGURES = {
    "peer_gap_ratio": Figure(
        "Peer-gap ratio",
        "number",
        "The gap in score between peers, over that between random people. Lower is fairer.",
    ),
    "disagreement": Figure(
        "Disagreement",
        "percent",
        "The share of a person's peers who get another decision. Lower is fairer.",
    ),
    "disagreement_ratio": Figure(
        "Disagreement ratio",
        "number",
        "Disagreement between peers, over that between random people. Lower is fairer.",
    ),
    "overlap_gain": Figure(
        "Overlap gain",
        "percent",
        "The share of their ten best recommendations that peers have in common, less that of "
        "random people. Higher is fairer.",
    ),
    "ndcg": Figure(
        "NDCG@{k}",
        "percent",
        "How similar the {k} people with the nearest outputs really are. Higher is fairer.",
    ),
    "err": Figure(
        "ERR@{k}",
        "percent",
        "The first few places count most. Higher is fairer, but it stays low if the oracle's "
        "similarities do.",
    ),
    "signed_gap": Figure("Signed gap", "score", "A person's score minus their peers' mean score."),
    "favourable_rate": Figure(
        "Rate of {end} decisions", "percent", "The share who get the {end} decision."
    ),
    "adjusted_gap": Figure(
        "Adjusted gap",
        "score",
        "The group's score minus that of other people with the same features.",
    ),
    "favourable_ratio": Figure("Ratio of {end} rates", "number"),
    "mean_rank": Figure("Mean rank", "percent"),
    "error_rate": Figure("Error rate", "percent"),
    "false_negative_rate": Figure("False negative rate", "percent"),
    "false_positive_rate": Figure("False positive rate", "percent"),
    "calibration_gap": Figure("Calibration gap", "percent"),
    "auc": Figure("AUC", "percent", "That is how often a positive case outscores a negative one."),
    "hits": Figure("Hits@50", "percent"),
    "accuracy": Figure("Accuracy", "percent"),
    "balanced_accuracy": Figure("Balanced accuracy", "percent"),
    "log_loss": Figure("Log loss", "number"),
    "r2": Figure("R²", "percent", "That is the share of the label's variance that is explained."),
    "rank_correlation": Figure("Rank correlation", "number"),
    "label_agreement": Figure("Label agreement", "percent"),
}
# Scores beyond these sizes get an exponent. A tiny one does only where all scores lie close.
HUGE_SCORE = 1e12
TINY_SCORE = 1e-4
MANY_DECIMALS = 6
MAX_DECIMALS = 15  # A float64 holds no more digits.

_YES_AND_NO = ("true", "false", "yes", "no")
_BAND = re.compile(r"^under -?\d|\d to |\d and over$")  # under 40, 40 to 61, 62 and over


class Formatter:
    """Writes figures. Scores get enough digits to tell people apart, at any scale."""

    def __init__(self, summary: Summary) -> None:
        self._k = summary["k"]
        self._end = decision_names(summary)[0]
        deviation = summary["outputs"]["deviation"] or 1.0
        # The scores' deviation gets three significant digits.
        self._decimals = max(0, 2 - math.floor(math.log10(deviation)))

    def title(self, name: str) -> str:
        return _figure(name).title.format(k=self._k, end=self._end)

    def meaning(self, name: str) -> str:
        return _figure(name).meaning.format(k=self._k, end=self._end)

    def score(self, value: float, sign: str = "") -> str:
        """A score, or a gap between scores. With the `sign` "+", a positive one shows its sign."""
        is_tiny = self._decimals > MANY_DECIMALS and 0 < abs(value) < TINY_SCORE
        if is_tiny or abs(value) >= HUGE_SCORE:
            return f"{value:{sign}.2e}"
        decimals = min(self._decimals, MAX_DECIMALS)
        return f"{value:{sign}z,.{decimals}f}"

    def value(self, name: str, value: float) -> str:
        """A value in the style of the figure `name`."""
        style = _figure(name).style
        if style == "score":
            return self.score(value, "+")
        return f"{value:z.1%}" if style == "percent" else f"{value:z.3f}"

    def interval(self, name: str, estimate: Estimate) -> str:
        """As in "35.0% to 39.0%", or empty without an interval."""
        if not estimate.interval:
            return ""
        low, high = estimate.interval
        return f"{self.value(name, low)} to {self.value(name, high)}"

    def with_interval(self, name: str, estimate: Estimate) -> tuple[str, str]:
        """The two parts of a table's cell."""
        return self.value(name, estimate.value), self.interval(name, estimate)

    def percent(self, estimate: Estimate, decimals: int = 1) -> str:
        """As in "37% (likely 35% to 39%)". An interval whose ends read the same is left out."""
        text = f"{estimate.value:.{decimals}%}"
        if not estimate.interval:
            return text
        low, high = (f"{end:.{decimals}%}" for end in estimate.interval)
        return text if low == high else f"{text} (likely {low} to {high})"

    def change(self, name: str, change: Estimate) -> str:
        """As in "+1.2 points (+0.8 to +1.6)"."""
        is_percent = _figure(name).style == "percent"

        def signed(number: float) -> str:
            return f"{100 * number:+z.1f}" if is_percent else f"{number:+z.3f}"

        text = signed(change.value)
        if is_percent:
            text += " points"
        if change.interval:
            low, high = change.interval
            text += f" ({signed(low)} to {signed(high)})"
        return text


def estimate(holder: Summary, name: str) -> Estimate:
    """A figure with its interval, from a summary or from one of its parts, such as a group."""
    interval = holder["intervals"].get(name)
    return Estimate(holder[name], interval and tuple(interval))


def utility_names(assessment: Summary) -> list[str]:
    """The figures of utility that were measured, the main one first."""
    utility = assessment["utility"] or {}
    return [name for name in utility if name != "baseline"]


def fairness_names(summary: Summary) -> list[str]:
    """The fairness figures that were measured, the leading one first."""
    if not summary["verdict"]:
        return []
    usual = ["peer_gap_ratio", "disagreement", "ndcg", "err"]
    names = dict.fromkeys([summary["leading_figure"], *usual])
    return [name for name in names if summary[name] is not None]


def decision_names(summary: Summary) -> tuple[str, str]:
    """What to call the decision that the keys named "favourable" are about, and the other."""
    return ("favourable", "unfavourable") if summary["outputs"]["favourable"] else ("high", "low")


def people_count(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def column_name(column: str) -> str:
    return f"column {column}" if column.isdecimal() else repr(column)


def group_name(summary: Summary, group: Summary) -> str:
    """With its column, if it is only a code or another column has a group of that name."""
    name = group["name"]
    column = group["column"]
    namesakes = [other for other in summary["groups"] if other["name"] == name]
    is_shared = any(other["column"] != column for other in namesakes)
    if _speaks_for_itself(name) and not is_shared:
        return repr(name)
    return f"{name!r} of {column_name(column)}"


def _speaks_for_itself(name: str) -> bool:
    """A number, a yes or no, or a band of amounts means nothing without its column."""
    has_letters = any(character.isalpha() for character in name)
    return has_letters and name.lower() not in _YES_AND_NO and not _BAND.search(name)


def _figure(name: str) -> Figure:
    return FIGURES.get(name, Figure(name, "number"))
