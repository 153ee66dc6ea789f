"""A user's own backbone or method, given as an object or as "module:name"."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from redress_jax.errors import InputError


def choose_part(keyword: str, given: Any, built_in: Collection[str]) -> tuple[str, Any]:
    """The part's name, and the user's object; None in its place if the part is built in."""
    if callable(given):
        name = getattr(given, "__name__", type(given).__name__)
        return f"own {name}" if name.lower() in built_in else name, given
    if isinstance(given, str) and given.lower() in built_in:
        return given.lower(), None
    if not isinstance(given, str) or ":" not in given:
        raise InputError(
            f"`{keyword}` must be one of {', '.join(built_in)}, or your own as module:name, "
            f"not {given!r}."
        )
    sys.path.insert(0, "")  # The current folder comes first, as under `python -m`.
    try:
        return given, pkgutil.resolve_name(given)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"Cannot load the `{keyword}` {given!r}: {error}. For the name Mine in the file "
            "parts.py of the current folder, write parts:Mine."
        ) from error
    finally:
        sys.path.remove("")


def check_arguments(keyword: str, function: Any, *names: str) -> None:
    try:
        inspect.signature(function).bind(*names)
    except TypeError as error:
        raise InputError(
            f"Your `{keyword}` is called with ({', '.join(names)}), but cannot take that: {error}."
        ) from error


def describe_part(part: Any) -> str:
    """Its fields and, where Python has it, its source, but no address: the same in every run."""
    part = choose_part("part", part, ())[1]
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(part if inspect.isfunction(part) else type(part))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(part)) + source
