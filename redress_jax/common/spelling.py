"""When two texts spell the same class or category, as 1 and 1.0 do, or LYON and Lyon."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from redress_jax.common.words import fold

NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)(\.\d*|,0{1,2})?([eE][+-]?\d{1,2})?")
_TRUTHS = {"true": "1", "false": "0"}


def canonical(text: str) -> str:
    """One spelling for 1, 1.0 and 1e0. Codes with leading zeros stay as they are."""
    if not NUMBER.fullmatch(text):
        return text
    plain = format(Decimal(text.replace(",", ".")), "f")
    if "." in plain:
        plain = plain.rstrip("0").rstrip(".")
    return "0" if plain == "-0" else plain


def spelled_as(texts: Iterable[str], known: Sequence[str]) -> list[str]:
    """Each text as the `known` name that it spells, where only one fits, and else as it is."""
    # From the strictest comparison to the loosest. The first that finds anything decides.
    forms: list[Callable[[str], str]] = [str, canonical, _loosely]
    if sorted(_as_truth(name) for name in known if name) == ["0", "1"]:
        forms.append(_as_truth)
    lookups = [_names_by_form(known, form) for form in forms]

    def spelled(text: str) -> str:
        for form, lookup in zip(forms, lookups, strict=True):
            fitting = lookup.get(form(text), [])
            if fitting:
                return fitting[0] if len(fitting) == 1 else canonical(text)
        return canonical(text)

    return [spelled(text) for text in texts]


def _names_by_form(names: Sequence[str], form: Callable[[str], str]) -> dict[str, list[str]]:
    lookup: dict[str, list[str]] = {}
    for name in names:
        lookup.setdefault(form(name), []).append(name)
    return lookup


def _loosely(text: str) -> str:
    """Without letter case, odd spaces, a last full stop, or zeros that a number would lose."""
    spaced = " ".join(fold(text).split())
    unpadded = re.sub(r"^0+(?=\d)", "", spaced)
    return canonical(unpadded).rstrip(".") or text


def _as_truth(text: str) -> str:
    return _TRUTHS.get(fold(text), canonical(text))
