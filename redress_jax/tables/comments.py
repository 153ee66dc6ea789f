"""Comments in a list of pairs. They start with # or %, and so do some people's ids."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow.compute as pc

from redress_jax.tables.ids import Ids

_SAMPLE_LINES = 10_000
_MARKS = (b"#", b"%")
_MARKED_LINE = re.compile(rb"\n[ \t]*([#%].*)")
_MAY_BE_ID = re.compile(rb"[#%][^\s#%]")
_PLAIN_LINE = re.compile(rb"(?m)^[ \t]*[^\s#%].*")


def split_comments(content: bytes, ids: Ids | None) -> tuple[bytes, list[bytes]]:
    """`content` with its comment lines left blank, and those comments."""
    if not any(mark in content for mark in _MARKS):
        return content, []
    content = b"\n" + content
    marked = list(_marked_lines(content))
    doubtful = [line for line in marked if _MAY_BE_ID.match(line[1])]
    if doubtful and (_has_marked_ids(ids) if ids else _are_pairs(doubtful, content)):
        width = len(_cells(doubtful[-1][1]))
        # Only above the pairs does a line's other width make it a comment, and not a mistake.
        first_pair = next(line.start() for line in doubtful if len(_cells(line[1])) == width)
        marked = [one for one in marked if one.start() < first_pair or not _MAY_BE_ID.match(one[1])]
    starts, ends = [1, *(line.end() for line in marked)], [line.start(1) for line in marked]
    view = memoryview(content)
    kept = b"".join(view[start:end] for start, end in zip(starts, [*ends, None], strict=True))
    return kept, [line[1] for line in marked]


def _marked_lines(content: bytes) -> Iterator[re.Match[bytes]]:
    """Not those within a quoted cell."""
    quotes, counted = 0, 0
    for line in _MARKED_LINE.finditer(content):
        quotes += content.count(b'"', counted, line.start())
        counted = line.start() if quotes % 2 else line.end()
        if quotes % 2 == 0:
            yield line


def _has_marked_ids(ids: Ids) -> bool:
    return bool(pc.any(pc.match_substring_regex(ids.texts, "^[#%]")).as_py())


def _are_pairs(doubtful: list[re.Match[bytes]], content: bytes) -> bool:
    """Whether lines such as #tag,ann are pairs, and not remarks or pairs that were switched off."""
    plain = list(islice(_PLAIN_LINE.finditer(content), _SAMPLE_LINES))
    rows, marked = ([_cells(one[0]) for one in some[:_SAMPLE_LINES]] for some in (plain, doubtful))
    if not plain or any(_MAY_BE_ID.match(row[1]) for row in rows + marked if len(row) > 1):
        return True
    people = {cell for row in rows for cell in row[:2]}
    are_numbers = all(row[0].isdigit() for row in rows[1:] or rows)
    tags = Counter(row[0] for row in marked)
    for line, row in zip(doubtful, marked, strict=False):
        is_switched_off = row[0][1:] in people or (are_numbers and row[0][1:].isdigit())
        if len(row) != len(rows[-1]) or len(row) < 2 or is_switched_off:
            continue
        # Remarks mostly stand at the top, and name nobody.
        is_within = line.start() > plain[0].start() and (row[1].isdigit() or not are_numbers)
        if is_within or tags[row[0]] > 1 or (row[1] in people and not are_numbers):
            return True
    return False


def _cells(line: bytes) -> list[bytes]:
    line = line.strip()
    return re.split(rb" *[\t,;|] *" if re.search(rb"[\t,;|]", line) else rb" +", line)
