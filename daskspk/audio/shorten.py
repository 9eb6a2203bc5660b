"""Shorten, the lossless coder inside most of the LDC's SPHERE files.

T. Robinson, "SHORTEN: Simple lossless and near-lossless waveform compression", CUED TR.156, 1994.
A stream is a list of Rice-coded commands. Most give one channel's next block, as the residual of
a polynomial or a linear predictor.
"""

from collections.abc import Iterator

import numpy as np

from daskspk.arrays import Array
from daskspk.audio.errors import TRUNCATED, BadAudioError
from daskspk.jit import jit

DIFF0, DIFF1, DIFF2, DIFF3, QUIT, BLOCK_SIZE, BIT_SHIFT, LPC, ZERO, VERBATIM = range(10)
OLD_ULAW, BIG_ENDIAN, LITTLE_ENDIAN, ULAW = 0, 3, 5, 8  # kinds of sample
MORE, DONE, DAMAGED = range(3)
MAX_BLOCK = 2**16
MAX_SHIFT = 32
MAX_COUNT = 64  # of channels, of means, and of a predictor's taps


def unpack(packed: bytes) -> Iterator[Array]:
    """Blocks of (samples, channels), in ±1."""
    data, at = np.frombuffer(packed, np.uint8), np.array([40])
    kind, channels, size, taps, means, skipped = (_long(data, at) for _ in range(6))
    version = packed[4] if packed[:4] == b"ajkg" and packed[4:] else 0
    if version not in (1, 2) or kind not in (OLD_ULAW, BIG_ENDIAN, LITTLE_ENDIAN, ULAW):
        raise BadAudioError("has an unknown kind of shorten; try: sph2pipe -f wav FILE NEW.wav")
    if not channels or max(channels, taps, means) > MAX_COUNT or skipped > MAX_BLOCK:
        raise BadAudioError("has a damaged shorten header; copy it again")
    for _ in range(skipped):
        _rice(data, at, 7)
    # Each channel's row starts with its last samples, from which the next are predicted.
    kept, state, status = max(3, taps), np.array([size, 0]), MORE
    values = np.zeros((channels, kept + 2 * MAX_BLOCK), np.int64)
    shifts, past = np.zeros_like(values), np.zeros((channels, means), np.int64)
    while status == MORE:
        status, end = _decode(data, at, version, state, values, shifts, past, kept)
        if at[0] > 8 * len(data) or status == DAMAGED:
            raise BadAudioError(TRUNCATED if at[0] > 8 * len(data) else "is damaged; copy it again")
        block, shift = values[:, kept:end].T, shifts[:, kept:end].T
        yield (_expand(block, shift, kind) if kind in (OLD_ULAW, ULAW) else block << shift) / 2**15
        values[:, :kept] = values[:, end - kept : end]


def _ulaw_levels() -> Array:
    """For each bit shift, the G.711 levels that it can code, from zero up."""
    segment, step = np.divmod(np.arange(128), 16)
    levels, nominal = ((8 * step + 132) << segment) - 132, ((step + 16) << segment) - 16
    table = np.full((MAX_SHIFT + 1, 129), levels[-1])
    for shift, row in enumerate(table):
        codes = np.unique(np.searchsorted(nominal, range(0, 4097, 1 << shift), "right") - 1)
        row[: len(codes)] = levels[codes]
    table[:, 128] = 0  # where the older kind puts µ-law's negative zero
    return table


LEVELS = _ulaw_levels()


def _expand(values: Array, shifts: Array, kind: int) -> Array:
    """A µ-law sample is coded as its rank among the levels. The newer kind has −0 at rank −1."""
    ranks = np.abs(values + (values < 0) * (kind == ULAW))
    linear: Array = np.sign(values) * LEVELS[shifts, ranks.clip(0, 128)]
    return linear


@jit
def _bit(data: Array, at: Array) -> int:
    """Past the end, all bits are ones, so that every loop stops."""
    place = at[0]
    at[0] += 1
    return np.int64(data[place >> 3]) >> (7 - (place & 7)) & 1 if place < 8 * len(data) else 1


@jit
def _rice(data: Array, at: Array, bits: int) -> int:
    value = 0
    while not _bit(data, at):
        value += 1
    for _ in range(min(bits, 32)):
        value = (value << 1 | _bit(data, at)) & 0xFFFF_FFFF
    return value


@jit
def _long(data: Array, at: Array) -> int:
    return _rice(data, at, _rice(data, at, 2))


@jit
def _signed(data: Array, at: Array, bits: int) -> int:
    value = _rice(data, at, bits + 1)
    return ~(value >> 1) if value & 1 else value >> 1


@jit
def _mean(values: Array, version: int) -> int:
    """As the format's C code rounds it."""
    return int((values.sum() + (len(values) // 2 if version > 1 else 0)) / max(1, len(values)))


@jit
def _decode(
    data: Array,
    at: Array,
    version: int,
    state: Array,
    values: Array,
    shifts: Array,
    past: Array,
    kept: int,
) -> tuple[int, int]:
    """Fill about half of `values`. `state` has the block size and the bit shift; `past`, means."""
    start, channel, weights = kept, 0, np.zeros(kept, np.int64)
    while start < kept + MAX_BLOCK:
        command, size, shift = _rice(data, at, 2), state[0], state[1]
        if command == QUIT:
            return DONE, start
        if at[0] > 8 * len(data) or not 0 < size <= MAX_BLOCK or shift > MAX_SHIFT:
            return DAMAGED, start
        if command == BLOCK_SIZE and not channel:
            state[0] = _long(data, at)
        elif command == BIT_SHIFT:
            state[1] = _rice(data, at, 2)
        elif command == VERBATIM:
            for _ in range(min(_rice(data, at, 5), len(data))):
                _rice(data, at, 8)
        elif command <= DIFF3 or command in (LPC, ZERO):
            row, scale = values[channel], shift if version > 1 else 0
            bits = 0 if command == ZERO else _rice(data, at, 3)
            offset, taps = _mean(past[channel], version) >> scale, 0
            if command == LPC:
                taps = _rice(data, at, 2)
                if taps > kept:
                    return DAMAGED, start
                for j in range(taps):
                    weights[j] = _signed(data, at, 5)
            for i in range(start, start + size):
                if command == LPC and taps:
                    total = 32 if version > 1 else 0
                    for j in range(taps):
                        total += weights[j] * (row[i - 1 - j] - offset)
                    predicted = (total >> 5) + offset
                elif command == DIFF1:
                    predicted = row[i - 1]
                elif command == DIFF2:
                    predicted = 2 * row[i - 1] - row[i - 2]
                elif command == DIFF3:
                    predicted = 3 * (row[i - 1] - row[i - 2]) + row[i - 3]
                else:
                    predicted = offset
                row[i] = 0 if command == ZERO else predicted + _signed(data, at, bits)
                shifts[channel, i] = shift
                if abs(row[i]) > 2**16:
                    return DAMAGED, start
            if past.shape[1]:
                for j in range(past.shape[1] - 1):
                    past[channel, j] = past[channel, j + 1]
                past[channel, -1] = _mean(row[start : start + size], version) << scale
            channel = (channel + 1) % len(values)
            start += 0 if channel else size
        else:
            return DAMAGED, start
    return MORE, start
