"""Cutting timed edges into snapshots."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from redress_jax.checks import check_whole
from redress_jax.data.parsing import format_time
from redress_jax.errors import InputError

DEFAULT_SNAPSHOTS, MAX_SNAPSHOTS = 10, 500
DEFAULT_WINDOW = 3
DAY = 86_400
# Keeps a time such as 0.3 out of the period that ends at 3 x 0.1.
ROUNDING = 1e-9
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
# "m" could be minutes or months.
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}


class Snapshots(NamedTuple):
    """For each snapshot, the places in the sorted edges between which a model sees them."""

    starts: np.ndarray
    ends: np.ndarray
    span: float | None  # with a period: how much older than the newest edge a seen one can be


@dataclass(frozen=True)
class Timing:
    """The values of `edge_time`, `snapshots`, `period` and `window`."""

    edge_time: str | int | None = None
    snapshots: int | None = None
    period: str | float | timedelta | None = None
    window: int | None = None

    def __post_init__(self) -> None:
        if self.edge_time is None and any(value is not None for value in vars(self).values()):
            raise InputError("`snapshots`, `period` and `window` need `edge_time`.")
        if self.snapshots is not None and self.period is not None:
            raise InputError("Pass `snapshots` or `period`, not both.")
        if self.snapshots is not None:
            check_whole("snapshots", self.snapshots, 2, MAX_SNAPSHOTS)
        if self.window is not None:
            check_whole("window", self.window, 1, MAX_SNAPSHOTS)
        if self.period is not None:
            _parse_period(self.period)

    @property
    def width(self) -> int:
        return self.window or DEFAULT_WINDOW

    def cut(self, times: np.ndarray, tick: float | None) -> Snapshots:
        """Edges of one time stay together, and no snapshot is empty. `tick` is as in `EdgeList`."""
        if self.period is None:
            count = self.snapshots or DEFAULT_SNAPSHOTS
            lasts = times[np.maximum(len(times) * np.arange(1, count) // count - 1, 0)]
            bounds = self._bounds(np.searchsorted(times, lasts, side="right"), times, tick)
            oldest = np.maximum(np.arange(1, len(bounds)) - self.width, 0)
            return Snapshots(bounds[oldest], bounds[1:], None)
        length, origin = _length(self.period, times[0], tick), times[0]
        if tick is not None and length * tick >= DAY * (1 - ROUNDING):
            origin -= origin % round(DAY / tick)
        periods = np.floor((times - origin) / length + ROUNDING)
        ends = self._bounds(np.flatnonzero(np.diff(periods)) + 1, times, tick)[1:]
        # Back from the newest edge, so that a last period that has only begun sees as much.
        span = self.width * length * (1 - ROUNDING)
        starts = [np.searchsorted(times[:end] - times[end - 1], -span) for end in ends]
        return Snapshots(np.array(starts), ends, span)

    def _bounds(self, cuts: np.ndarray, times: np.ndarray, tick: float | None) -> np.ndarray:
        bounds = np.unique(np.concatenate([[0], cuts, [len(times)]]))
        if len(bounds) - 1 > MAX_SNAPSHOTS:
            raise InputError(
                f"`period={self.period!r}` makes {len(bounds) - 1:,} snapshots, over the limit of "
                f"{MAX_SNAPSHOTS}. Choose a longer one."
            )
        if len(bounds) < 3:
            raise InputError(
                f"The edges, from {format_time(times[0], tick)} to {name_time(times[-1], tick)}, "
                "fall into one snapshot, which leaves nothing to predict. Check `edge_time`"
                + (", or choose a shorter `period`." if self.period else ".")
            )
        return bounds


def _length(period: str | float | timedelta, first_time: float, tick: float | None) -> float:
    """`period` in the unit of the times."""
    length, seconds = _parse_period(period)
    if tick is None and seconds:
        raise InputError(
            f"`period={period!r}` needs dates or Unix times, but the times start at "
            f"{first_time:.15g}. Give the period as a plain number, in their unit."
        )
    if tick is not None and not seconds:
        raise InputError(
            f"The times are dates, so `period={period!r}` needs a unit, as in {period}d."
        )
    return length * seconds / tick if seconds and tick else length


def _parse_period(period: str | float | timedelta) -> tuple[float, int | None]:
    """The length, and the seconds in its unit if it has one."""
    if isinstance(period, timedelta):
        period = f"{period.total_seconds()}s"
    found = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?) *([a-z]*)", str(period).strip().lower())
    if found and 0 < float(found[1]) < np.inf:
        unit = _SHORT.get(found[2], found[2].removesuffix("s"))
        if not unit or unit in _SECONDS:
            return float(found[1]), _SECONDS.get(unit)
    raise InputError(
        f"`period` is a length such as 30d, 2w, 12h or 15min, or a number in the unit of the "
        f"times, not {period!r}."
    )
