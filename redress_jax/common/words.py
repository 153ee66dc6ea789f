"""Comparing names, and putting lists and counts into messages."""

import unicodedata
from collections.abc import Iterable


def fold(text: str) -> str:
    """The form in which names are compared: without letter case or surrounding spaces."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def listed(values: Iterable[str], most: int = 5) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(repr(value[:60]) for value in values[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
