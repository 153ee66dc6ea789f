"""Comparing names, and putting lists and counts into messages."""

import unicodedata
from collections.abc import Iterable

QUOTED_LENGTH = 60  # of a user's text in a message, which must stay readable


def fold(text: str) -> str:
    """The form in which names are compared: without letter case or surrounding spaces."""
    normalised = unicodedata.normalize("NFKC", text)
    return normalised.casefold().strip()


def listed(values: Iterable[str], most: int = 5) -> str:
    """The first few in quotes, and how many more there are."""
    values = list(values)
    shortened = [value[:QUOTED_LENGTH] for value in values[:most]]
    text = ", ".join(map(repr, shortened))
    more = len(values) - most
    if more > 0:
        text += f" and {more:,} more"
    return text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
