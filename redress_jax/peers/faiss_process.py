"""FAISS's inverted file of product-quantised points, in a process of its own.

On macOS, FAISS and scikit-learn each bring an OpenMP, and two in one process can crash. So the
child runs this file as a script, and imports nothing else of the package.
"""

import io
import subprocess
import sys
from contextlib import suppress
from typing import Any

import numpy as np


class FaissProcess:
    """Trained on a `sample` of the points. Use it in a `with` block."""

    def __init__(self, sample: np.ndarray, cells: int) -> None:
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = subprocess.Popen([sys.executable, "-P", __file__], **pipes)
        self._ask(sample=sample, cells=cells)

    def add(self, points: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Returns each point's cell."""
        return self._ask(points=points, ids=ids)

    def search(self, points: np.ndarray, cells: int, count: int) -> np.ndarray:
        """The ids of the nearest within so many `cells`, and -1 for none."""
        return self._ask(points=points, cells=cells, count=count)

    def __enter__(self) -> "FaissProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.communicate()

    def _ask(self, **arrays: Any) -> np.ndarray:
        try:
            _send(self._child.stdin, arrays)
            return _receive(self._child.stdout)["found"]
        except (BrokenPipeError, EOFError) as error:
            self.__exit__()
            raise RuntimeError("The index's process ended, perhaps for lack of memory.") from error


def _send(stream: Any, arrays: dict[str, Any]) -> None:
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    stream.write(packed.tell().to_bytes(8))
    stream.write(packed.getbuffer())
    stream.flush()


def _receive(stream: Any) -> dict[str, np.ndarray]:
    """Raises EOFError once the other side has gone."""
    length = int.from_bytes(stream.read(8))
    packed = io.BytesIO(stream.read(length))
    return dict(np.load(packed))


def _serve() -> None:
    import faiss

    index: Any = None
    while True:
        asked = _receive(sys.stdin.buffer)
        found = np.zeros(0)
        if "sample" in asked:
            width = asked["sample"].shape[1]
            codes = width if width <= 32 else width // 2
            index = faiss.index_factory(width, f"IVF{asked['cells']},PQ{codes}x4fsr")
            index.cp.niter = 10
            index.cp.min_points_per_centroid = 1  # FAISS would warn of a small sample.
            index.train(asked["sample"])
        elif "ids" in asked:
            index.add_with_ids(asked["points"], asked["ids"])
            found = index.quantizer.assign(asked["points"], 1)[:, 0]
        else:
            index.nprobe = int(asked["cells"])
            found = index.search(asked["points"], int(asked["count"]))[1]
        _send(sys.stdout.buffer, {"found": found.astype(np.int32)})


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        _serve()
