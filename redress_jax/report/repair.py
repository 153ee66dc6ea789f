"""How far a repair moved the outputs, in words."""

import numpy as np

from redress_jax.common.keywords import spell
from redress_jax.files.outputs.table import OutputTable
from redress_jax.peers.index import LEAST_RECALL
from redress_jax.report.sections import Description, Section
from redress_jax.training.moves import relative_change

# The typical person may move so many times what `max_change` suggests, before that gets a warning.
OUTLIER_FACTOR = 5


def describe_moves(
    given: OutputTable,
    values: np.ndarray,
    max_change: float,
    recall: float | None,
    unchanged_because: str = "",
) -> Description:
    """`recall` is that of the index, if one found the peers."""
    whose = []
    if unchanged_because:
        statements = [spell(f"The outputs are unchanged. {unchanged_because}")]
    else:
        statements = _move_statements(given, values, max_change)
        whose = [_largest_move(given, values)]
    warnings = _outlier_warnings(given, values, max_change)
    if recall is not None:
        statements.append(
            f"An index found the peers that guided the move: {recall:.1%} of the true ones, on a "
            "random sample. The audit searches exactly."
        )
    if recall is not None and recall < LEAST_RECALL:
        warnings.append(
            "The index missed many peers under this oracle, so a better move may exist."
        )
    # The page names nobody, so only the printed text says who moved most.
    section = Section("Move", statements)
    return Description([*statements, *whose], warnings, [section], {"index_recall": recall})


def _move_statements(given: OutputTable, values: np.ndarray, max_change: float) -> list[str]:
    moves = (values - given.values).ravel()
    largest = moves[np.abs(moves).argmax()]
    change = relative_change(given.values, values)
    return [
        f"Moved the outputs by {100 * change:.3g}% of their spread, "
        f"of at most {100 * max_change:.3g}%. The largest single move is {largest:+.3g}.",
        "Each result depends on who else is in the file. Repair again when people are added or "
        "removed, and expect the others' outputs to change too.",
    ]


def _largest_move(given: OutputTable, values: np.ndarray) -> str:
    moves = np.abs(values - given.values)
    person, column = np.unravel_index(moves.argmax(), moves.shape)
    old = given.values[person, column]
    new = values[person, column]
    # Enough digits to show the move, even beside a large offset.
    size = max(abs(old), abs(new))
    shared_digits = np.log10(size / moves[person, column])
    digits = 3 + int(shared_digits.clip(0, 14))
    heading = given.ids.column or "row"
    name = given.ids.texts[int(person)].as_py()
    who = f"{heading} {name}"
    return (
        f"In the largest move, {given.columns[column]!r} of {who} went from {old:.{digits}g} to "
        f"{new:.{digits}g}."
    )


def _outlier_warnings(given: OutputTable, values: np.ndarray, max_change: float) -> list[str]:
    """A few extreme outputs inflate the spread, and so what everybody else may move."""
    middle = np.median(given.values, axis=0)
    typical = _median_distance(given.values, middle)
    moved = _median_distance(values, given.values)
    expected_at_most = OUTLIER_FACTOR * max_change * typical
    if given.kind == "probabilities" or not 0 < expected_at_most < moved:
        return []
    return [
        "A few extreme outputs make up most of the spread, so the typical person moved "
        f"by {moved / typical:,.0%} of the typical distance from the median. If those are codes "
        "for a missing value, remove them; otherwise consider a smaller `max_change`."
    ]


def _median_distance(first: np.ndarray, second: np.ndarray) -> float:
    distances = np.abs(first - second).sum(axis=1)
    return float(np.median(distances))
