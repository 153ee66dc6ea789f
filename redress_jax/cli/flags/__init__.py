"""The flags. Each stands once, under the keyword that it passes to the Python API."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Flag(NamedTuple):
    """Its default is the keyword's: a flag that is not given is not passed."""

    metavar: str
    help: str
    kind: Any = str
    parse: Callable[[str], Any] | None = None
    has_opposite: bool = False  # whether --no-<name> passes False


Panel = tuple[str, dict[str, Flag]]
"""A heading in the help, and its flags by keyword."""
