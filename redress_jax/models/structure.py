"""Features from the graph alone, for people who have none or whose links change."""

import hashlib
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.data import limits
from redress_jax.data.ids import Ids

CODE_LENGTH = 64
ADDED_WIDTH = 2 * CODE_LENGTH + 1
# Codes let a model memorise links. That finds the missing links of one graph, but later links
# follow degrees more than they repeat, so over time the codes are faint.
STATIC_SCALE, TIME_SCALE = 1.0, 0.05


def id_codes(ids: Ids, scale: float) -> np.ndarray:
    """A vector of length `scale` per person. It looks random, and depends on their id alone.

    Stored models rely on these codes and on the order of the columns below: change neither.
    """
    hashes = (hashlib.shake_128(text.encode()) for text in ids.texts.to_pylist())
    packed = np.frombuffer(b"".join(each.digest(CODE_LENGTH // 8) for each in hashes), np.uint8)
    signs = 2 * np.unpackbits(packed).reshape(-1, CODE_LENGTH).astype(np.float32) - 1
    return signs * np.float32(scale / CODE_LENGTH**0.5)


def check_width(people: int, features: Any) -> None:
    width = ADDED_WIDTH + (0 if features is None else features.shape[1])
    limits.check_shape("The table of features, with those from the graph,", people, width)


def with_structure(features: Any, codes: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    """`features` (or None), then each person's code, their neighbours' codes and their degree.

    The sum of the neighbours' codes is a sketch of who they are: two people's sketches have about
    the cosine of their sets of neighbours.
    """
    check_width(len(codes), features)
    linked = (adjacency != 0).astype(np.float32)
    degrees = linked.sum(axis=1)[:, None]
    parts = [codes, linked @ codes / np.sqrt(np.maximum(degrees, 1)), np.log1p(degrees) / 2]
    if features is not None:
        parts.insert(0, features.toarray() if sp.issparse(features) else features)
    return np.hstack(parts, dtype=np.float32)
