"""Small charts as SVG, for the reports of a layer and a scorecard.

Importing Matplotlib and drawing with it would take longer than fitting the layer. The browser draws
the text, so names in any script show.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np

# Okabe and Ito's, which suit colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# The picture's width, and the box within it that holds the data, in pixels.
WIDTH = 360
LEFT = 64
RIGHT = 335
TOP = 30
BOTTOM = 165
LINE_HEIGHT = 16
# So many characters fit across the picture, and into a slanted label beneath it.
LINE_LENGTH = 44
SLANTED_LENGTH = 14


@dataclass
class Chart:
    """It spans the ranges `across` and `up`, in the data's own units."""

    title: str
    across: tuple[float, float]
    up: tuple[float, float]
    _parts: list[str] = field(default_factory=list)
    _height: float = BOTTOM + 30

    def level(self, y: float, label: str = "", colour: str = "#ddd") -> None:
        """A horizontal line, with its label on the left."""
        height = self._y(y)
        path = f"M{LEFT} {height:.1f}H{RIGHT}"
        self._parts.append(f'<path d="{path}" stroke="{colour}"/>')
        baseline = height + 4
        self._text(LEFT - 8, baseline, label, 'text-anchor="end"')

    def is_clear_of_ends(self, y: float) -> bool:
        """Whether a label at that level would not touch those at the ends."""
        highest = TOP + LINE_HEIGHT
        lowest = BOTTOM - LINE_HEIGHT
        return highest < self._y(y) < lowest

    def ticks(self, labels: Sequence[str]) -> None:
        """For the start, the middle and the end of the horizontal axis."""
        start, middle, end = labels
        baseline = BOTTOM + 20
        centre = (LEFT + RIGHT) / 2
        self._text(LEFT, baseline, start, 'text-anchor="start"')
        self._text(centre, baseline, middle, 'text-anchor="middle"')
        self._text(RIGHT, baseline, end, 'text-anchor="end"')

    def slanted_tick(self, x: float, label: str) -> None:
        left = self._x(x)
        baseline = BOTTOM + 14
        rotation = f"rotate(-50 {left:.1f} {baseline})"
        attributes = f'text-anchor="end" transform="{rotation}"'
        label = _shortened(label, SLANTED_LENGTH)
        self._text(left, baseline, label, attributes)
        self._height = BOTTOM + 90

    def dots(self, xs: np.ndarray, ys: np.ndarray, colour: str, radius: float = 3) -> None:
        for x, y in self._pixels(xs, ys):
            circle = f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}"/>'
            self._parts.append(circle)

    def line(self, xs: np.ndarray, ys: np.ndarray, colour: str) -> None:
        corners = self._pixels(xs, ys)
        path = " ".join(f"{x},{y}" for x, y in corners)
        self._parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}"/>')

    def caption(self, text: str, colour: str = "#000") -> None:
        """A line of text beneath all that is there."""
        self._height += LINE_HEIGHT
        baseline = self._height - 6
        text = _shortened(text, LINE_LENGTH)
        self._text(LEFT, baseline, text, f'fill="{colour}"')

    def to_bytes(self) -> bytes:
        height = self._height
        size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        font = 'font-family="sans-serif" font-size="13"'
        title = escape(_shortened(self.title, LINE_LENGTH))
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<text x="{WIDTH / 2}" y="16" text-anchor="middle" font-weight="600">{title}</text>',
            *self._parts,
            "</svg>",
        ]
        return "".join(parts).encode()

    def _pixels(self, xs: np.ndarray, ys: np.ndarray) -> Iterator[tuple[str, str]]:
        """Each point's place in the picture, as it is written."""
        for x, y in zip(xs, ys, strict=True):
            left = self._x(x)
            top = self._y(y)
            yield f"{left:.1f}", f"{top:.1f}"

    def _x(self, x: float) -> float:
        return float(np.interp(x, self.across, [LEFT, RIGHT]))

    def _y(self, y: float) -> float:
        return float(np.interp(y, self.up, [BOTTOM, TOP]))

    def _text(self, x: float, y: float, text: str, attributes: str) -> None:
        place = f'x="{x:.1f}" y="{y:.1f}"'
        content = escape(text)
        self._parts.append(f"<text {place} {attributes}>{content}</text>")


def _shortened(text: str, most: int) -> str:
    """Also without control characters, which XML forbids."""
    text = "".join(char if char.isprintable() else " " for char in text)
    if len(text) <= most:
        return text
    return text[: most - 1] + "…"
