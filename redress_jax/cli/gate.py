"""Ending a command with a status of its own unless its report clears the findings in `fail_on`."""

from collections.abc import Callable
from typing import Any

import typer

from redress_jax.cli.console import say
from redress_jax.report.finding_names import NEED_DIRECTION, checked_findings

FOUND_STATUS = 3  # A script can tell it from 1 and 2, which mean errors.


def take_gate(keywords: dict[str, Any], *implied: str) -> Callable[[dict[str, Any]], None]:
    """Take `fail_on` out of `keywords` and check it now. Call the result with the summary.

    `implied` are keywords that the command has no need of, as repair has none of `before`.
    """
    fail_on = keywords.pop("fail_on", ())
    given = {*keywords, *implied}
    named = checked_findings(fail_on, given)
    if set(named) & set(NEED_DIRECTION):
        keywords.setdefault("favourable", "words")

    def gate(summary: dict[str, Any]) -> None:
        failures = _failures(named, summary)
        if failures:
            say("\n".join(failures), err=True)
            raise typer.Exit(FOUND_STATUS)

    return gate


def _failures(named: list[str], summary: dict[str, Any]) -> list[str]:
    """A line for the findings that hold, and one for each that could not be looked for."""
    # Only now, so that the help is quick.
    from redress_jax.report.unmeasured import why_unmeasured

    found = [name for name in summary["findings"] if name in named]
    not_found = [name for name in dict.fromkeys(named) if name not in found]
    lines = []
    if found:
        lines.append(f"Failed on: {', '.join(found)}.")
    for name in not_found:
        reason = why_unmeasured(name, summary)
        if reason:
            lines.append(f"Failed, because {name} could not be checked. {reason}")
    return lines
