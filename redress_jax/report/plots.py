"""The style that all plots share. Matplotlib is slow to import, so the first plot does that."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from redress_jax.common.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE = "#1f66b3"
ORANGE = "#d9730d"
GREY = "#6b7280"
PHONE_WIDTH = 4.2  # in inches: the widest plot whose 10-point text can be read on a phone


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def save(figure: "Figure", path: Path) -> None:
    """As a PNG or a PDF, by the name. Neither holds a date, so equal plots have equal bytes."""
    from matplotlib import rc_context

    kind = path.suffix.removeprefix(".")
    metadata = {"CreationDate": None} if kind == "pdf" else {"Software": None}
    # Publishers refuse the Type 3 fonts that Matplotlib would embed.
    with rc_context({"pdf.fonttype": 42}), replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=110, metadata=metadata)


def png(figure: "Figure") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return image.getvalue()


def style_axes(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
