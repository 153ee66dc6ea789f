"""The geometry of the audit page's charts, in percent. The page draws them with CSS alone."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from redress_jax.analysis.intervals import Estimate

BINS = 31  # Odd, so that a gap of 0 lies in the middle of a bin.


def histogram(
    series: Sequence[np.ndarray], write: Callable[[float], str], *, is_signed: bool = False
) -> dict[str, Any]:
    """Bars for the first of `series`, and marks for a second. Shares span 0 to 1."""
    series = [values[~np.isnan(values)] for values in series]
    low, high = 0.0, 1.0
    if is_signed:
        # A few extreme gaps would squeeze everybody else into one bin.
        sizes = np.abs(np.concatenate(series))
        high = float(np.quantile(sizes, 0.995, method="higher") or sizes.max() or 1)
        low = -high
    edges = np.linspace(low, high, BINS + 1)
    counts = np.array([np.histogram(np.clip(values, low, high), edges)[0] for values in series])
    bars = [
        {
            "heights": (100 * counts[:, index] / counts.max()).round(1).tolist(),
            "count": int(counts[0, index]),
            "range": f"{write(edges[index])} to {write(edges[index + 1])}",
            "side": int(np.sign(index - BINS // 2)) if is_signed else 0,
        }
        for index in range(BINS)
    ]
    return {
        "bars": bars,
        "tallest": int(counts.max()),
        "ticks": [write(low), "0" if is_signed else write((low + high) / 2), write(high)],
        "quantiles": [write(value) for value in np.quantile(series[0], [0.05, 0.5, 0.95])],
    }


def whiskers(
    estimates: Sequence[Estimate | None], reference: float
) -> tuple[list[dict[str, float] | None], float]:
    """Each estimate's point and interval on one axis, and the place of `reference` on it."""
    ends = [x for e in estimates if e is not None for x in (e.value, *(e.interval or ()))]
    ends.append(reference)
    low, span = min(ends), float(np.ptp(ends)) or 1.0

    def place(value: float) -> float:
        return round(4 + 92 * (value - low) / span, 1)

    def mark(estimate: Estimate) -> dict[str, float]:
        start, end = map(place, estimate.interval or (estimate.value,) * 2)
        return {"point": place(estimate.value), "start": start, "width": round(end - start, 1)}

    marks = [None if estimate is None else mark(estimate) for estimate in estimates]
    return marks, place(reference)
