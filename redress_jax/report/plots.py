"""The style that all plots share. They are drawn without a display."""

import io
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from redress_jax.files.atomic import replacing

BLUE, ORANGE, GREY = "#1f66b3", "#d9730d", "#6b7280"


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"Software": None})


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return image.getvalue()


def style_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
