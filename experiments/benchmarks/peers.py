"""What the loss is timed against. FAISS and PyTorch are optional: each gives None if absent."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

from redress_jax.core.arrays import block_rows, full_dot, map_blocks


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def floor(outputs: np.ndarray) -> Callable[[], Any]:
    """Less than any exact search must do: every product, and each row's maximum."""

    @jax.jit
    def row_maxima(points: jax.Array) -> jax.Array:
        block = block_rows(len(points))
        return map_blocks(lambda rows: full_dot(rows, points).max(axis=1), block, points)

    points = jax.device_put(unit(outputs))
    return lambda: row_maxima(points)


def faiss_search(outputs: np.ndarray, k: int) -> Callable[[], Any] | None:
    """FAISS's exact search alone, on the CPU. It finds each node itself too."""
    if not find_spec("faiss"):
        return None
    import faiss

    points, index = unit(outputs), faiss.IndexFlatIP(outputs.shape[1])
    index.add(points)
    return lambda: index.search(points, k + 1)


def dense_torch(
    outputs: np.ndarray, features: np.ndarray, k: int, alpha: float = 10.0
) -> Callable[[], Any] | None:
    """The same loss and gradient from n x n matrices, with the oracle's part computed before."""
    if not find_spec("torch"):
        return None
    import torch
    from torch.nn.functional import normalize, softplus

    device = "cuda" if jax.default_backend() == "gpu" and torch.cuda.is_available() else "cpu"
    directions = torch.tensor(unit(features), device=device)
    truth = (directions @ directions.T).add_(1).div_(2).fill_diagonal_(0)
    discounts = 1 / torch.log2(torch.arange(k, device=device) + 2.0)
    ideal = (2 ** (10 * truth.topk(k).values) - 1) @ discounts
    points = torch.tensor(outputs, device=device, requires_grad=True)

    def loss_and_gradient() -> tuple[float, np.ndarray]:
        directions = normalize(points)
        cosines, listed = (directions @ directions.T).fill_diagonal_(-2).topk(k)
        logits, gains = alpha * (cosines + 1) / 2, 2 ** (10 * truth.gather(1, listed)) - 1
        swaps = (gains[:, :, None] - gains[:, None, :]).relu() * (
            discounts[:, None] - discounts
        ).abs()
        loss = (
            (swaps * softplus(logits[:, None, :] - logits[:, :, None])).sum((1, 2)) / ideal
        ).mean()
        return loss.item(), torch.autograd.grad(loss, points)[0].cpu().numpy()

    return loss_and_gradient
