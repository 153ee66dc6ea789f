"""Small charts as SVG, for the reports of a layer and a scorecard.

Importing Matplotlib and drawing with it would take longer than fitting the layer. The browser draws
the text, so names in any script show.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np

# Okabe and Ito's, which suit colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# The picture's width, and the box within it that holds the data, in pixels.
WIDTH = 360
LEFT, RIGHT, TOP, BOTTOM = 64, 335, 30, 165
LINE_HEIGHT = 16


@dataclass
class Chart:
    """It spans the ranges `across` and `up`, in the data's own units."""

    title: str
    across: tuple[float, float]
    up: tuple[float, float]
    _parts: list[str] = field(default_factory=list)
    _height: float = BOTTOM + 30

    def level(self, y: float, label: str = "", colour: str = "#ddd") -> None:
        height = self._y(y)
        self._parts.append(f'<path d="M{LEFT} {height:.1f}H{RIGHT}" stroke="{colour}"/>')
        self._text(LEFT - 8, height + 4, label, 'text-anchor="end"')

    def has_room_for(self, y: float) -> bool:
        """Whether a label at that level is clear of those at the ends."""
        return TOP + LINE_HEIGHT < self._y(y) < BOTTOM - LINE_HEIGHT

    def ticks(self, labels: Sequence[str]) -> None:
        """For the start, the middle and the end of the horizontal axis."""
        places = {"start": LEFT, "middle": (LEFT + RIGHT) / 2, "end": RIGHT}
        for label, (anchor, x) in zip(labels, places.items(), strict=True):
            self._text(x, BOTTOM + 20, label, f'text-anchor="{anchor}"')

    def slanted_tick(self, x: float, label: str) -> None:
        place = f"{self._x(x):.1f} {BOTTOM + 14}"
        turned = f'text-anchor="end" transform="rotate(-50 {place})"'
        self._text(self._x(x), BOTTOM + 14, _shortened(label, 14), turned)
        self._height = BOTTOM + 90

    def dots(self, xs: np.ndarray, ys: np.ndarray, colour: str, radius: float = 3) -> None:
        for x, y in zip(xs, ys, strict=True):
            centre = f'cx="{self._x(x):.1f}" cy="{self._y(y):.1f}"'
            self._parts.append(f'<circle {centre} r="{radius}" fill="{colour}"/>')

    def line(self, xs: np.ndarray, ys: np.ndarray, colour: str) -> None:
        path = " ".join(f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in zip(xs, ys, strict=True))
        self._parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}"/>')

    def caption(self, text: str, colour: str = "#000") -> None:
        """A line of text beneath all that is there."""
        self._height += LINE_HEIGHT
        self._text(LEFT, self._height - 6, _shortened(text, 44), f'fill="{colour}"')

    def to_bytes(self) -> bytes:
        size = f'width="{WIDTH}" height="{self._height}" viewBox="0 0 {WIDTH} {self._height}"'
        title = escape(_shortened(self.title, 44))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
            'font-size="13"><rect width="100%" height="100%" fill="#fff"/>'
            f'<text x="{WIDTH / 2}" y="16" text-anchor="middle" font-weight="600">{title}</text>'
            f"{''.join(self._parts)}</svg>"
        ).encode()

    def _x(self, x: float) -> float:
        return float(np.interp(x, self.across, [LEFT, RIGHT]))

    def _y(self, y: float) -> float:
        return float(np.interp(y, self.up, [BOTTOM, TOP]))

    def _text(self, x: float, y: float, text: str, attributes: str) -> None:
        self._parts.append(f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>')


def _shortened(text: str, most: int) -> str:
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else text[: most - 1] + "…"
