"""Opening a user's file. Its content decides the format, not its name."""

import csv
import gzip
import io
import os
import re
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from redress_jax.errors import InputError
from redress_jax.files.atomic import naming_failure
from redress_jax.tables import limits

# How each format begins. Whatever begins otherwise is "text".
_FORMATS = {
    "npy": rb"\x93NUMPY",
    "Parquet": rb"PAR1\x15",
    "xlsx": rb"PK\x03\x04",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "Matrix Market": rb"%%?MatrixMarket",
    "GraphML": rb"\s*(?=<)(?s:.*?)<graphml\b",
    "GML": rb"\s*(?:(?:#|Creator\b|Version\b).*\n\s*)*graph\s*\[",
}
_AS_TABLE = "Save the table as CSV, xlsx or Parquet."
_AS_GRAPH = "Save the graph as an edge list, GraphML or GML."
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an .xls or a locked workbook. Save it as xlsx or CSV.",
    rb"\$FL[23]@\(#\)": f"an SPSS file. {_AS_TABLE} From Python, pass pandas.read_spss(path).",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_AS_TABLE}",
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": f"an R data file. {_AS_TABLE}",
    rb"ARROW1\0|FEA1\0": f"a Feather file. {_AS_TABLE}",
    rb"\x89HDF|MATLAB \d\.\d MAT": f"an HDF5 or MATLAB file. {_AS_TABLE}",
    rb"SQLite format 3\0": f"an SQLite database. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a pickle, which is never loaded. {_AS_TABLE}",
    rb"%PDF-\d": f"a PDF document. {_AS_TABLE}",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": (
        "an archive. Unpack it first: only gzip is read directly."
    ),
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull.",
    rb"(?i)(?:%.*\n|\s)*@relation\s": f"an ARFF file. {_AS_TABLE}",
    rb"(?i)(?:%.*\n|\s)*\*(?:vertices|network)\s": f"a Pajek file. {_AS_GRAPH}",
    rb"\s*(?=<)(?s:.*?)<gexf\b": f"a GEXF file. {_AS_GRAPH}",
    rb"(?i)\s*<(?:\?xml|!doctype|html|table)\b": f"a web page or XML. {_AS_TABLE}",
    rb'\s*(?:\[\s*)?(?:\{\s*"[^"]*"\s*:|\[\s*\[)': f"JSON. {_AS_TABLE}",
}
# Windows-1252 is Excel's in the West. A few accents fit most other encodings equally well.
_USUAL_ENCODING = "cp1252"
_ENCODINGS = [
    *(_USUAL_ENCODING, "cp1251", "cp932", "gb18030", "cp949"),
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32"),
]
# What the libraries raise for a damaged file. SyntaxError comes from XML parsers.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, ArithmeticError, EOFError, SyntaxError, RuntimeError),
    *(
        zlib.error,
        zipfile.BadZipFile,
        csv.Error,
        struct.error,
        tokenize.TokenError,
        pa.ArrowException,
    ),
)


@dataclass
class OpenFile:
    path: Path
    format: str
    stream: Any  # unpacked and seekable bytes
    size: int
    notices: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.path)

    def utf8(self, encoding: str | None) -> bytes:
        """The text as UTF-8 with line feeds, which is what Arrow parses."""
        content = self.stream.read()
        if not _is_utf8(content):
            content = self._decoded(content, encoding).encode()
        content = content.removeprefix(b"\xef\xbb\xbf")
        return (
            content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
        )

    def _decoded(self, content: bytes, encoding: str | None) -> str:
        fitting = charset_normalizer.from_bytes(
            content,
            cp_isolation=[encoding, "utf_16", "utf_32"] if encoding else _ENCODINGS,
            threshold=np.inf if encoding else 1.0,
            enable_fallback=False,
        )
        if not fitting:
            stated = f"`encoding` {encoding}" if encoding else "a known encoding"
            raise InputError(
                f"{self.name} is not text in {stated}. Name its `encoding`, or save it as UTF-8."
            )
        found = min(fitting, key=lambda one: (not one.bom, not _is_usual(one)))
        if not (encoding or found.bom):
            used = _USUAL_ENCODING if _is_usual(found) else found.encoding
            self.notices.append(
                f"{self.name} was read as {used}. If letters look wrong, pass `encoding`."
            )
        return str(found)


@contextmanager
def opening(source: str | os.PathLike[str]) -> Iterator[OpenFile]:
    """Within the block, whatever a library raises for a damaged file is an `InputError`."""
    path = Path(source)
    with naming_failure(f"read {path}"), path.open("rb") as file:
        try:
            # A pipe can be read only once.
            stream: Any = file if path.is_file() else io.BytesIO(file.read(limits.MAX_BYTES + 1))
            size = stream.seek(0, os.SEEK_END)
            if _head(stream).startswith(b"\x1f\x8b"):
                stream = gzip.open(stream)  # noqa: SIM115
                # Measuring costs a second pass, but a file that is too large costs no memory.
                size = stream.seek(limits.MAX_BYTES + 1)
            limits.check_bytes(str(path), size)
            yield OpenFile(path, _format_of(path, _head(stream)), stream, size)
        except InputError:
            raise
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise InputError(f"{path} is damaged or is not a table: {cause}.") from error


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_one_text(buffer: pa.Buffer) -> pa.Array:
    """Bytes as an Arrow text, without a copy."""
    offsets = pa.py_buffer(np.array([0, buffer.size], dtype=np.int64))
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, buffer])


def _head(stream: Any) -> bytes:
    stream.seek(0)
    head = stream.read(8192)
    stream.seek(0)
    return head


def _format_of(path: Path, head: bytes) -> str:
    head = head.removeprefix(b"\xef\xbb\xbf")
    for name, start in _FORMATS.items():
        if re.match(start, head):
            return name
    for start, what in _REFUSED.items():
        if re.match(start, head):
            raise InputError(f"{path} is {what}")
    return "text"


def _is_utf8(content: bytes) -> bool:
    try:
        as_one_text(pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in content[:4]  # UTF-16 of plain letters is valid UTF-8 too.


def _is_usual(match: charset_normalizer.CharsetMatch) -> bool:
    return _USUAL_ENCODING in match.could_be_from_charset
