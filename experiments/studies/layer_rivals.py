"""What a user could do instead of the fair layer, each tuned to the layer's own utility.

The tuning sees the newcomers' labels, which the layer never does. So it favours the rivals.
"""

from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logit
from sklearn.base import clone, is_classifier

import redress_jax as rj

STUMP_ROUNDS = (25, 50, 100, 200, 400, 800)
AVERAGED_PEERS = (10, 30)
GLIF_NEIGHBOURS = (30, 200)
GLIF_SETTINGS = ((10.0, True), (300.0, True), (0.1, False), (3.0, False))  # weight, normalised
BLOCK = 2048  # people whose similarities are held at once


def margins(model: Any, people: Any) -> np.ndarray:
    """Logits or amounts: the scale on which the rivals smooth and mix."""
    return (
        logit(model.predict_proba(people)[:, 1]) if is_classifier(model) else model.predict(people)
    )


def stumps(boosting: Any, known: Any, labels: np.ndarray, newcomers: Any) -> list[np.ndarray]:
    """Trees of one split, which add up to a scorecard too. Fewer rounds give a smoother one."""
    model = clone(boosting).set_params(max_depth=1, early_stopping=False, warm_start=True)
    return [
        margins(model.set_params(max_iter=rounds).fit(known, labels), newcomers)
        for rounds in STUMP_ROUNDS
    ]


def peer_means(oracle: rj.Oracle, known_margins: np.ndarray, size: int) -> list[np.ndarray]:
    """Over each newcomer's nearest known people, as they are and averaged once before.

    The oracle has `size` people, of whom the known ones come first.
    """
    known, most = np.arange(len(known_margins)), max(AVERAGED_PEERS)
    lists = []
    for rows in np.split(np.arange(size), range(BLOCK, size, BLOCK)):
        far = -np.asarray(oracle.similarity(rows, known))
        nearest = np.argpartition(far, most, axis=1)[:, :most]
        order = np.argsort(np.take_along_axis(far, nearest, axis=1), axis=1)
        lists.append(np.take_along_axis(nearest, order, axis=1))
    among, towards = np.split(np.vstack(lists), [len(known)])
    return [
        each[towards[:, :k]].mean(axis=1)
        for k in AVERAGED_PEERS
        for each in (known_margins, known_margins[among[:, :k]].mean(axis=1))
    ]


def glif(oracle: rj.Oracle, own: np.ndarray) -> Iterator[np.ndarray]:
    """inFairness's graph Laplacian on the newcomers themselves; nothing if it is not installed.

    Unlike the others, it makes a result depend on who else is in the batch.
    """
    if find_spec("inFairness") is None:
        return
    import torch
    from inFairness.postprocessing import GraphLaplacianIF

    everybody = np.arange(len(own))
    distances = np.clip(1 - np.asarray(oracle.similarity(everybody, everybody)), 0, 1)
    # It takes squared distances, and compares its threshold with their roots.
    squares = torch.from_numpy(distances**2)
    method = GraphLaplacianIF(lambda *_, **__: squares, is_output_probas=False)
    method.add_datapoints(torch.zeros(len(own), 1), torch.tensor(own[:, None], dtype=torch.float32))
    for neighbours in np.minimum(GLIF_NEIGHBOURS, len(own) - 1):
        usual = float(np.median(np.partition(distances, neighbours, axis=1)[:, neighbours]))
        for weight, normalised in GLIF_SETTINGS:
            # The weights fade with distance, and the wide threshold leaves few people isolated.
            found = method.postprocess("exact", weight, 1 / usual**2, 3 * usual, normalised)
            yield found.y_solution.numpy()[:, 0].astype(float)


def distributed_as(wanted: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`scores` in their own order, with the values of `wanted`. Every threshold passes as many."""
    _, codes, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.sort(wanted)[np.cumsum(counts) - (counts + 1) // 2][codes]


def at_equal_utility(
    own: np.ndarray,
    targets: Iterable[np.ndarray],
    layered: np.ndarray,
    utility: Callable[[np.ndarray], float],
) -> list[np.ndarray]:
    """For each target, as much of it in the `own` margins as leaves the utility of `layered`.

    If no mixture reaches that utility, the one that comes closest stands in.
    """

    def mixed(share: float, target: np.ndarray) -> np.ndarray:
        return distributed_as(layered, own + share * (target - own))

    def lead(share: float, target: np.ndarray) -> float:
        return utility(mixed(share, target)) - utility(layered)

    shares, found, closest = np.linspace(0, 1, 21), [], []
    for target in targets:
        leads = np.array([lead(share, target) for share in shares])
        closest.append((leads.max(), mixed(shares[leads.argmax()], target)))
        if leads.max() >= 0:
            share = shares[leads >= 0][-1]
            if share < 1:
                share = brentq(lead, share, share + shares[1], (target,), xtol=1e-3)
            found.append(mixed(share, target))
    return found or [scores for _, scores in sorted(closest, key=lambda each: -each[0])[:1]]
