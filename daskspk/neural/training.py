"""Some steps of training, by a softmax over cosines with an additive margin."""

from math import cos, pi

import torch
from torch import Tensor
from torch.nn import functional

from daskspk.arrays import Array
from daskspk.models.xvector import Layout
from daskspk.networks.library import one_torch_thread
from daskspk.neural.examples import Examples
from daskspk.neural.network import forward, packed, unpacked

CENTRES = "centres"  # of the classes, which are trained with the network
SCALE, MARGIN = 30.0, 0.2
KERNEL_RATE, OTHER_RATE, DECAY = 0.02, 0.004, 0.05
WARMING, WIDENING = 0.08, 0.3  # shares of the steps, over which the rates and the margin rise


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def train(
    values: Array, moments: Array, layout: Layout, examples: Examples, steps: range, total: int
) -> tuple[Array, Array, float]:
    """The weights and their gradients' two moments after those of `total` steps; and the loss."""
    weights, means, squares = (unpacked(each, layout, device()) for each in (values, *moments))
    trained = {n: w.requires_grad_() for n, w in weights.items() if not n.endswith(".running")}
    losses = []
    with one_torch_thread():
        for step in steps:
            power, classes = examples.batch()
            with torch.autocast(device(), torch.bfloat16, enabled=_has_bfloat16()):
                vectors = forward(weights, power, training=True)
            cosines = functional.normalize(vectors) @ functional.normalize(weights[CENTRES]).T
            margin = MARGIN * min(step / (WIDENING * total), 1)
            logits = SCALE * (cosines - margin * functional.one_hot(classes, cosines.shape[1]))
            loss = functional.cross_entropy(logits, classes)
            gradients = torch.autograd.grad(loss, list(trained.values()))
            pace = min((step + 1) / (WARMING * total), 1) * (1 + cos(pi * step / total)) / 2
            with torch.no_grad():
                for (name, own), gradient in zip(trained.items(), gradients, strict=True):
                    rate, change = _change(gradient, means[name], squares[name], step)
                    own.mul_(1 - pace * rate * DECAY).sub_(change, alpha=pace * rate)
            losses.append(loss.detach())
    moments = packed([*means.values(), *squares.values()]).reshape(2, -1)
    return packed(weights.values()), moments, float(torch.stack(losses).mean())


def _has_bfloat16() -> bool:
    """Where a processor lacks it, it is many times slower than float32."""
    return bool(torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported())


def _change(gradient: Tensor, mean: Tensor, square: Tensor, step: int) -> tuple[float, Tensor]:
    """Muon's for the convolutions, and Adam's for the rest. It updates the moments."""
    if gradient.ndim > 2:
        matrix = gradient.lerp(mean.lerp_(gradient, 0.05), 0.95).flatten(1)
        rows, columns = matrix.shape
        change = _orthogonal(matrix) if rows <= columns else _orthogonal(matrix.T).T
        return KERNEL_RATE, max(rows / columns, 1) ** 0.5 * change.reshape(gradient.shape)
    spread = (square.lerp_(gradient.square(), 0.01) / (1 - 0.99 ** (step + 1))).sqrt()
    return OTHER_RATE, mean.lerp_(gradient, 0.1) / (spread + 1e-8)


def _orthogonal(matrix: Tensor) -> Tensor:
    """A wide matrix with its singular values brought near one, by Newton and Schulz's iteration."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix
