"""What a way of fitting adds to the report on its result. None of it may name a person."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Section:
    """A further section of the page. All its text is escaped."""

    title: str
    notes: Sequence[str] = ()
    # The content of a PNG or SVG file, or of several. Each is shown about as wide as a phone.
    image: bytes | Sequence[bytes] | None = None
    headings: Sequence[str] = ()  # of a table
    rows: Sequence[Sequence[str]] = ()
    is_leading: bool = False  # whether it belongs to the first screen, and not to the appendix

    @property
    def image_urls(self) -> list[str]:
        images = [self.image] if isinstance(self.image, bytes) else self.image or []
        return [_data_url(image) for image in images]


class Description(NamedTuple):
    """All that one fit adds."""

    statements: list[str]  # printed with the verdict
    warnings: list[str]
    sections: list[Section]
    extras: dict[str, Any]  # further keys of summary.json
    ending: str = ""  # of the page's subtitle


def _data_url(image: bytes) -> str:
    kind = "png" if image.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
