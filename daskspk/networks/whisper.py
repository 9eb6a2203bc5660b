"""Whisper's encoder, without the work on padding that cannot reach the frames of the audio."""

from math import ceil
from typing import Any

from daskspk.arrays import Array

# Frames after the audio: those that the spectrum's window and the convolutions reach from it, one
# that holds nothing but padding, and the last, which the convolutions' own padding alters.
MARGIN = 6


def whisper_states(encoder: Any, extractor: Any, last: int, pad: bool, batch: Array) -> list[Any]:
    """The hidden states up to the `last`, of the frames that hold audio.

    With `pad` they equal the library's, which pads the audio to 30 s and attends to the padding.
    Without, the table of positions is cut to fit the audio.
    """
    import torch
    from torch.nn.functional import gelu

    positions, step = encoder.embed_positions.weight, 2 * extractor.hop_length
    frames = ceil(batch.shape[1] / step)
    computed = min(frames + MARGIN * pad, len(positions))
    features = extractor(
        batch,
        sampling_rate=extractor.sampling_rate,
        max_length=computed * step,
        return_tensors="pt",
        device=str(encoder.device),
    ).input_features.to(encoder.device)
    hidden = gelu(encoder.conv2(gelu(encoder.conv1(features)))).transpose(1, 2)
    if pad:
        padding = hidden[:, -2:-1].expand(-1, len(positions) - computed, -1)
        hidden = torch.cat([hidden[:, :-1], padding, hidden[:, -1:]], dim=1)
    states = [hidden.contiguous() + positions[: hidden.shape[1]]]
    for number, layer in enumerate(encoder.layers[:last], 1):
        # In the last layer, the padding is needed only as keys and values.
        rows = slice(frames if number == last else None)
        normed = layer.self_attn_layer_norm(states[-1])
        hidden = layer.self_attn(normed[:, rows], key_value_states=normed)[0]
        hidden += states[-1][:, rows]
        hidden += layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        states.append(encoder.layer_norm(hidden) if number == len(encoder.layers) else hidden)
    return [state[:, :frames] for state in states]
