"""From band powers to an x-vector: convolutions over time, then an attentive mean and deviation."""

from collections.abc import Iterable
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from daskspk.arrays import TINY, Array
from daskspk.models.xvector import DILATIONS, Layout
from daskspk.networks.library import inference

FLOOR = 1e-3  # of the mean power

type Weights = dict[str, Tensor]


def unpacked(values: Array, layout: Layout, device: str = "cpu") -> Weights:
    parts = torch.tensor(values, device=device).split([prod(shape) for shape in layout.values()])
    return {n: part.view(s).clone() for (n, s), part in zip(layout.items(), parts, strict=True)}


def packed(tensors: Iterable[Tensor]) -> Array:
    values: Array = torch.cat([each.detach().flatten() for each in tensors]).cpu().numpy()
    return values


def forward(weights: Weights, power: Tensor, *, training: bool) -> Tensor:
    """From (utterances, frames, bands). The level is taken out, and the spectrum's shape is not."""

    def normalised(name: str, values: Tensor) -> Tensor:
        (shift, scale), running = weights[f"{name}.affine"], weights[f"{name}.running"]
        return functional.batch_norm(values, running[0], running[1], scale, shift, training)

    def layer(name: str, values: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        margin = dilation * (weights[name].shape[-1] // 2)
        sizes = (1, stride), (0, margin), (1, dilation)
        return normalised(name, functional.conv2d(values, weights[name], None, *sizes))

    logs = torch.log(power / (power.mean((1, 2), keepdim=True) + TINY) + FLOOR)
    # As an image of one row with its channels last, which processors convolve fastest.
    hidden = layer("first", normalised("input", logs[:, None].permute(0, 3, 1, 2)), 2).relu()
    for step in DILATIONS:
        hidden = hidden + layer(f"block{step}", hidden, dilation=step).relu()
    hidden = layer("wide", hidden).relu()
    attention = functional.conv2d(layer("keys", hidden).tanh(), weights["attention"])
    frames, shares = (each[:, :, 0].transpose(1, 2).float() for each in (hidden, attention))
    weighted = shares.softmax(1) * frames
    mean = weighted.sum(1)
    deviation = ((weighted * frames).sum(1) - mean.square()).clamp(min=1e-4).sqrt()
    pooled = normalised("pooled", torch.cat([mean, deviation], 1))
    return normalised("output", functional.linear(pooled, weights["output"])).float()


def embed(networks: Iterable[Array], layout: Layout, utterances: Iterable[Array]) -> Array:
    """A row for each utterance's (frames, bands) powers: the networks' unit vectors, joined."""
    each, rows = [unpacked(values, layout) for values in networks], []
    with inference():
        for power in map(torch.from_numpy, utterances):
            vectors = torch.cat([forward(own, power[None], training=False) for own in each])
            rows.append(functional.normalize(vectors).flatten().numpy())
    return np.array(rows)
