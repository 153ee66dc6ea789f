"""The comment lines of an edge list, which start with # or %.

Ids may start so too, as hashtags do. A line such as "#jazz 7" is a comment if the people's ids or
the other lines rule out an edge. Where nothing settles it, the file is refused.
"""

import re
from collections.abc import Iterator

from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables.table import matching

_MARKED_LINE = re.compile(rb"\n[ \t]*(?P<text>[#%].*)")
_NUMBERED_LINE = re.compile(rb"\n[ \t]*\d+[ \t,;|]")  # an edge whose first id is a number
_TAG = re.compile(rb"[#%][^\s#%]")  # an id such as #jazz, or a comment with no space after its mark


def split_comments(name: str, content: bytes, ids: Ids | None) -> tuple[bytes, list[bytes]]:
    """`content` with its comment lines left blank, and those comments.

    Comments start with # or %. Where ids do so too, a comment needs a space after its mark.
    """
    if b"#" not in content and b"%" not in content:
        return content, []
    content = b"\n" + content  # Now every line follows a line break.
    comments = list(_marked_lines(content))
    tagged = [line for line in comments if _TAG.match(line["text"])]
    if tagged:
        if ids is None:
            _refuse_tags_among_words(name, tagged[0]["text"], content)
        elif matching(ids.texts, "^[#%]").any():
            comments = [line for line in comments if not _TAG.match(line["text"])]

    view = memoryview(content)  # Its slices copy nothing.
    kept = []
    start = 1  # after the added line break
    for line in comments:
        kept.append(view[start : line.start("text")])
        start = line.end()
    kept.append(view[start:])
    return b"".join(kept), [line["text"] for line in comments]


def _marked_lines(content: bytes) -> Iterator[re.Match[bytes]]:
    """The lines that start with # or %, unless they continue a quoted cell."""
    quotes = 0
    counted_to = 0
    for line in _MARKED_LINE.finditer(content):
        quotes += content.count(b'"', counted_to, line.start())
        is_in_cell = quotes % 2 == 1
        if is_in_cell:
            counted_to = line.start()
        else:
            counted_to = line.end()  # A quote within a comment opens no cell.
            yield line


def _refuse_tags_among_words(name: str, tagged: bytes, content: bytes) -> None:
    """Among ids that are numbers, a line such as "#jazz 7" is a comment. Otherwise it is open."""
    if not _NUMBERED_LINE.search(content):
        raise InputError(
            f"{name}: is the line {tagged.decode()[:60]!r} a comment, or an edge? Put a space "
            "after the mark of a comment. For ids that start with # or %, put them in quotes, or "
            "pass the people as `nodes`."
        )
